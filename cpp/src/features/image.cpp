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
    auto* out = planes.at<Sample>(channel, 0, y);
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
  const auto* row = static_cast<const std::uint8_t*>(image.data) + y * image.row_stride;
  const bool packed = image.channels == 3 && std::abs(image.channel_stride) == 1 &&
                      (image.pixel_stride == 3 || image.pixel_stride == 4);
  if (image.floats) {
    copy_row<float>(image, row, y, planes);
  } else if (packed) {
    const int first = image.channel_stride > 0 ? 0 : 2;
    simd::loops().split_bytes(row - first, static_cast<int>(image.pixel_stride), image.size.width,
                              planes.at<std::uint8_t>(first, 0, y),
                              planes.at<std::uint8_t>(1, 0, y),
                              planes.at<std::uint8_t>(2 - first, 0, y));
  } else {
    copy_row<std::uint8_t>(image, row, y, planes);
  }
}

void require_size(Size size) {
  require_within("the image's width", size.width, 1, kMaxImageSide);
  require_within("the image's height", size.height, 1, kMaxImageSide);
}

void for_each_strip(int rows, const std::function<void(int, int)>& body) {
  constexpr int kStripRows = 256;
  parallel_for(ceil_divide(rows, kStripRows), [&](std::size_t strip) {
    const int first = static_cast<int>(strip) * kStripRows;
    body(first, std::min(first + kStripRows, rows));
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
  Pixels pixels{image.size, Planes(Rect::of(image.size), image.channels, image.floats ? 4 : 1),
                maps_at(image, 0)};
  for_each_strip(image.size.height, [&](int first, int end) {
    for (int y = first; y < end; ++y) convert_row(image, y, pixels.planes);
  });
  return pixels;
}

Size scaled(Size size, double scale) {
  const auto side = [&](int length) {
    return static_cast<int>(std::clamp(std::round(length * scale), 1.0, 1e9));
  };
  return {side(size.width), side(size.height)};
}

Pixels resize(const Pixels& image, Size size, float white) {
  require_size(size);
  Pixels out{size, Planes(Rect::of(size), image.planes.count(), sizeof(float)), image.backbone};
  for_each_strip(size.height,
                 [&](int first, int end) { resize_rows(image, first, end, out, white); });
  return out;
}

Pixels resize_piece(const Pixels& image, const Box& piece, Size size) {
  require_size(size);
  Pixels out{size, Planes(Rect::of(size), image.planes.count(), sizeof(float))};
  resample(image, Taps(piece.x1, piece.width() / size.width, 0, size.width, 0, image.size.width),
           Taps(piece.y1, piece.height() / size.height, 0, size.height, 0, image.size.height), 0,
           out.planes);
  return out;
}

}  // namespace partwise
