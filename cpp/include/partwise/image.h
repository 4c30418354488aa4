// Images, and resizing them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "partwise/planes.h"

namespace partwise {

inline constexpr int kMaxImageSide = 1 << 17;
inline constexpr int kMaxWholeSide = 1 << 20;  ///< Of an image that is given piece by piece.

/// Someone else's feature map of a whole image, such as a network's: contiguous rows x columns x
/// channels, in 0..127.
struct BackboneMap {
  const std::uint8_t* data = nullptr;
  Size size;
  int channels = 0;
  int rotation = 0;  ///< Of the image, for a family that searches at several. Counted from 0.
};

/// Where some pixels lie in an image that is too large to hold.
struct Piece {
  int x = 0, y = 0;
  Size whole;
};

/// Someone else's grey or RGB pixels: bytes, or floats in 0..255. Strides count bytes and may be
/// negative, which is how BGR is read.
struct ImageView {
  const void* data = nullptr;
  Size size;
  int channels = 3;
  bool floats = false;
  std::ptrdiff_t row_stride = 0, pixel_stride = 0, channel_stride = 0;
  std::vector<BackboneMap> backbone;  ///< Of the image at several scales, the finest first.
  std::optional<Piece> piece;         ///< Beyond it, its edges go on.
};

/// An image of `size`, or a rectangle of it, with one plane for each channel.
struct Pixels {
  Size size;
  Planes planes;
  std::vector<BackboneMap> backbone;

  [[nodiscard]] bool is_whole() const {
    return planes.area().width() == size.width && planes.area().height() == size.height;
  }
};

/// With the backbone maps of the upright image.
Pixels to_pixels(const ImageView& image);
std::vector<BackboneMap> maps_at(const ImageView& image, int rotation);

/// round(side * scale) on each axis, and at least 1.
Size scaled(Size size, double scale);

/// The area average of an image, as floats from 0 to `white`. Enlarging interpolates linearly.
/// Only the part `wanted` of the result is made, if there is one.
Pixels resize(const Pixels& image, Size size, float white = 255, const Rect& wanted = {});
/// The same for a `piece`, without backbone maps. Beyond the image, its edges go on.
Pixels resize_piece(const Pixels& image, const Box& piece, Size size);

}  // namespace partwise
