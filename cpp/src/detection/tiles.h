// Cuts a search into pieces whose features fit in memory.
#pragma once

#include <vector>

#include "partwise/search.h"

namespace partwise {

/// Some root levels, and the roots whose corner lies within some pixels.
struct Tile {
  LevelRange levels;
  double x1, y1, x2, y2;

  [[nodiscard]] Rect roots(const FeatureSpec& spec, int level) const;
};

/// Tiles that hold every root of `levels` once. In each, the finest level (up to `depth` below its
/// first) has about `cells` cells at most.
std::vector<Tile> plan_tiles(const FeatureSpec& spec, Size image, LevelRange levels, int depth,
                             int cells);
/// The same for the roots within `reach` cells of an `area`.
std::vector<Tile> plan_tiles(const FeatureSpec& spec, const Box& area, int reach, LevelRange levels,
                             int depth, int cells);

}  // namespace partwise
