#pragma once

#include <span>

#include "partwise/features.h"

namespace partwise {

/// A map to fill, with cells of `cell` pixels.
struct HogTarget {
  int cell;
  const FeatureMap* map;
  Rect area = map->planes.area();  ///< To fill: some whole rows of the map.
};

/// round(side / cell) cells on each side.
Size hog_grid(Size image, int cell);

/// The pixels that filling `target` reads, of an image of `size`.
Rect hog_source(const HogTarget& target, Size size, const FeatureSpec& spec);

/// Fills all targets in one pass over the image's gradients.
void compute_hog(const Pixels& image, std::span<const HogTarget> targets, const FeatureSpec& spec);

}  // namespace partwise
