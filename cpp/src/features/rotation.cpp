#include "partwise/rotation.h"

#include <cmath>
#include <numbers>

#include "features/plane_pointer.h"
#include "partwise/runtime.h"
#include "runtime/require.h"

namespace partwise {

Rotation::Rotation(Size image, double degrees)
    : image_(image),
      cosine_(std::cos(degrees * std::numbers::pi / 180)),
      sine_(std::sin(degrees * std::numbers::pi / 180)) {
  require_within("the angle", degrees, -360, 360);
  const auto side = [&](int along, int across) {
    return std::max(
        1, static_cast<int>(std::lround(std::abs(cosine_) * along + std::abs(sine_) * across)));
  };
  canvas_ = {side(image.width, image.height), side(image.height, image.width)};
}

Rotation::Point Rotation::back(Point point) const {
  const double x = point.x - canvas_.width / 2.0, y = point.y - canvas_.height / 2.0;
  return {image_.width / 2.0 + cosine_ * x + sine_ * y,
          image_.height / 2.0 - sine_ * x + cosine_ * y};
}

Pixels Rotation::apply(const Pixels& image) const {
  require(static_cast<double>(canvas_.width) * canvas_.height <= 4e8, "an image of ", image_.width,
          "x", image_.height, " is too large to rotate; cut it into pieces");
  const Pixels floats = resize(image, image.size);
  Pixels out{canvas_, Planes(Rect::of(canvas_), image.planes.count(), sizeof(float))};
  parallel_for(canvas_.height, [&](std::size_t row) {
    const Point first = back(Point{0.5, static_cast<double>(row) + 0.5});
    const simd::Line line = {static_cast<float>(first.x - 0.5), static_cast<float>(first.y - 0.5),
                             static_cast<float>(cosine_), static_cast<float>(-sine_)};
    simd::loops().sample_line(pointer_to(floats.planes, 0, 0), image_.width, image_.height, line,
                              canvas_.width, out.planes.at<float>(0, 0, static_cast<int>(row)),
                              out.planes.plane_stride());
  });
  return out;
}

Box Rotation::apply(const Box& box) const {
  Rotation inverse = *this;
  std::swap(inverse.image_, inverse.canvas_);
  inverse.sine_ = -sine_;
  return inverse.back(box);
}

Box Rotation::back(const Box& box) const {
  if (cosine_ == 1) return box;
  const Point centre = back(Point{box.centre_x(), box.centre_y()});
  const double x = std::hypot(cosine_ * box.width(), sine_ * box.height()) / 2;
  const double y = std::hypot(sine_ * box.width(), cosine_ * box.height()) / 2;
  return {centre.x - x, centre.y - y, centre.x + x, centre.y + y};
}

Box Rotation::object_back(const Box& box) const {
  const Box bounds = back(box);
  return cosine_ == 1 || 3 * intersection(bounds, image_.box()).area() > bounds.area() ? bounds
                                                                                       : Box{};
}

}  // namespace partwise
