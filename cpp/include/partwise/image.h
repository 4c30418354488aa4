// Images, and resizing them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "partwise/planes.h"

namespace partwise {

inline constexpr int kMaxImageSide = 1 << 17;

/// Someone else's feature map of a whole image, such as a network's: contiguous rows x columns x
/// channels, in 0..127.
struct BackboneMap {
  const std::uint8_t* data = nullptr;
  Size size;
  int channels = 0;
};

/// Someone else's grey or RGB pixels: bytes, or floats in 0..255. Strides count bytes and may be
/// negative, which is how BGR is read.
struct ImageView {
  const void* data = nullptr;
  Size size;
  int channels = 3;
  bool floats = false;
  std::ptrdiff_t row_stride = 0, pixel_stride = 0, channel_stride = 0;
  BackboneMap backbone;
};

/// An image of `size`, or a rectangle of it, with one plane for each channel.
struct Pixels {
  Size size;
  Planes planes;
  BackboneMap backbone;
};

Pixels to_pixels(const ImageView& image);

/// round(side * scale) on each axis, and at least 1.
Size scaled(Size size, double scale);

/// The area average of a whole image, as floats from 0 to `white`. Enlarging interpolates linearly.
Pixels resize(const Pixels& image, Size size, float white = 255);

}  // namespace partwise
