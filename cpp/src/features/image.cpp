#include "partwise/image.h"

#include <cmath>
#include <cstdint>
#include <cstring>

#include "features/resample.h"
#include "partwise/runtime.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {
namespace {

template <typename Sample>
void copy_row(const ImageView& image, const std::uint8_t* row, int y, const Planes& planes) {
  for (int channel = 0; channel < image.channels; ++channel) {
    auto* out = planes.at<Sample>(channel, planes.area().x1, y);
    const std::uint8_t* in = row + channel * image.channel_stride;
    const std::ptrdiff_t step = image.pixel_stride;
    if (step == sizeof(Sample)) {
      std::memcpy(out, in, sizeof(Sample) * image.size.width);
      continue;
    }
    for (int x = 0, end = image.size.width; x < end; ++x) {
      std::memcpy(out + x, in + x * step, sizeof(Sample));
    }
  }
}

void convert_row(const ImageView& image, int y, const Planes& planes) {
  const int x = planes.area().x1;
  const auto* row =
      static_cast<const std::uint8_t*>(image.data) + (y - planes.area().y1) * image.row_stride;
  const bool packed = image.channels == 3 && std::abs(image.channel_stride) == 1 &&
                      (image.pixel_stride == 3 || image.pixel_stride == 4);
  if (image.floats) {
    copy_row<float>(image, row, y, planes);
  } else if (packed) {
    const int first = image.channel_stride > 0 ? 0 : 2;
    simd::loops().split_bytes(row - first, static_cast<int>(image.pixel_stride), image.size.width,
                              planes.at<std::uint8_t>(first, x, y),
                              planes.at<std::uint8_t>(1, x, y),
                              planes.at<std::uint8_t>(2 - first, x, y));
  } else {
    copy_row<std::uint8_t>(image, row, y, planes);
  }
}

void require_size(Size size) {
  require_within("the image's width", size.width, 1, kMaxImageSide);
  require_within("the image's height", size.height, 1, kMaxImageSide);
}

void for_each_strip(const Rect& area, const std::function<void(int, int)>& body) {
  constexpr int kStripRows = 256;
  parallel_for(ceil_divide(area.height(), kStripRows), [&](std::size_t strip) {
    const int first = area.y1 + static_cast<int>(strip) * kStripRows;
    body(first, std::min(first + kStripRows, area.y2));
  });
}

}  // namespace

std::vector<BackboneMap> maps_at(const ImageView& image, int rotation) {
  std::vector<BackboneMap> maps;
  for (const BackboneMap& map : image.backbone) {
    require(map.channels == image.backbone[0].channels && !Rect::of(map.size).empty(),
            "backbone maps must have cells, and the same channels");
    if (map.rotation == rotation) maps.push_back(map);
  }
  return maps;
}

Pixels to_pixels(const ImageView& image) {
  require_size(image.size);
  require(image.channels == 1 || image.channels == 3, "an image has 1 or 3 channels, not ",
          image.channels);
  const auto [x, y, whole] = image.piece.value_or(Piece{0, 0, image.size});
  require_within("the whole image's side", std::max(whole.width, whole.height), 1, kMaxWholeSide);
  require_within("the piece's left edge", x, 0, whole.width - image.size.width);
  require_within("the piece's top edge", y, 0, whole.height - image.size.height);
  const Rect area = {x, y, x + image.size.width, y + image.size.height};
  Pixels pixels{whole, Planes(area, image.channels, image.floats ? 4 : 1), maps_at(image, 0)};
  for_each_strip(area, [&](int first, int end) {
    for (int row = first; row < end; ++row) convert_row(image, row, pixels.planes);
  });
  return pixels;
}

Size scaled(Size size, double scale) {
  const auto side = [&](int length) {
    return static_cast<int>(std::clamp(std::round(length * scale), 1.0, 1e9));
  };
  return {side(size.width), side(size.height)};
}

Pixels resize(const Pixels& image, Size size, float white, const Rect& wanted) {
  if (image.is_whole()) require_size(size);
  const Rect all = source_of(image.planes.area(), size, image.size);
  const Rect area = intersection(all, wanted).empty() ? all : intersection(all, wanted);
  Pixels out{size, Planes(area, image.planes.count(), sizeof(float)), image.backbone};
  for_each_strip(area, [&](int first, int end) { resize_rows(image, first, end, out, white); });
  return out;
}

Pixels resize_piece(const Pixels& image, const Box& piece, Size size) {
  require_size(size);
  Pixels out{size, Planes(Rect::of(size), image.planes.count(), sizeof(float))};
  const Rect& held = image.planes.area();
  resample(image, Taps(piece.x1, piece.width() / size.width, 0, size.width, held.x1, held.x2),
           Taps(piece.y1, piece.height() / size.height, 0, size.height, held.y1, held.y2), 0,
           out.planes);
  return out;
}

}  // namespace partwise
