// A network's maps of several strides, as one BackboneMap.
#pragma once

#include <span>

#include "partwise/image.h"
#include "partwise/matrix.h"

namespace partwise {

/// Contiguous rows x columns x channels, over the whole image.
struct NetworkMap {
  const float* data = nullptr;
  Size size;
  /// Cells by which its content lies up and to the left of where its grid says.
  double shift = 0;
};

/// The sum of `offsets` and all `maps`, each resampled to `size`, and rounded into 0..127. Gives a
/// row for each cell.
ByteMatrix fuse_maps(std::span<const NetworkMap> maps, const Vector& offsets, Size size);

}  // namespace partwise
