#include "detection/tiles.h"

#include <cmath>

namespace partwise {
namespace {

constexpr double kBeyond = 1e30;

/// Two octaves at a time: a tile's margin is as wide as a window of its coarsest level.
LevelRange band_from(int first, const FeatureSpec& spec, LevelRange levels) {
  return {first, std::min(first + 2 * spec.interval, levels.end)};
}

/// Cuts `area` evenly. The outer tiles go on to `limits`.
void add_tiles(LevelRange band, const Box& area, const Box& limits, double side,
               std::vector<Tile>& tiles) {
  const auto edges = [&](double low, double high, double lowest, double highest) {
    const int count = static_cast<int>(std::ceil((high - low) / side));
    std::vector<double> out = {lowest};
    for (int i = 1; i < count; ++i) out.push_back(low + (high - low) * i / count);
    out.push_back(highest);
    return out;
  };
  const std::vector<double> xs = edges(area.x1, area.x2, limits.x1, limits.x2),
                            ys = edges(area.y1, area.y2, limits.y1, limits.y2);
  for (std::size_t row = 1; row < ys.size(); ++row) {
    for (std::size_t column = 1; column < xs.size(); ++column) {
      tiles.push_back({band, xs[column - 1], ys[row - 1], xs[column], ys[row]});
    }
  }
}

}  // namespace

Rect Tile::roots(const FeatureSpec& spec, int level) const {
  const double unit = spec.unit(level);
  const auto cell = [&](double pixel) {
    return static_cast<int>(std::ceil(std::clamp(pixel / unit, -1e8, 1e8)));
  };
  return {cell(x1), cell(y1), cell(x2), cell(y2)};
}

std::vector<Tile> plan_tiles(const FeatureSpec& spec, Size image, LevelRange levels, int depth,
                             int cells) {
  std::vector<Tile> tiles;
  for (int first = levels.first; first < levels.end; first = tiles.back().levels.end) {
    const int finest = std::max(first - depth, levels.finest);
    const bool last = spec.grid(image, finest).box().area() <= cells;
    add_tiles(last ? LevelRange{first, levels.end} : band_from(first, spec, levels), image.box(),
              {-kBeyond, -kBeyond, kBeyond, kBeyond},
              last ? kBeyond : std::sqrt(cells) * spec.unit(finest), tiles);
  }
  return tiles;
}

std::vector<Tile> plan_tiles(const FeatureSpec& spec, const Box& area, int reach, LevelRange levels,
                             int depth, int cells) {
  std::vector<Tile> tiles;
  for (int first = levels.first; first < levels.end; first = tiles.back().levels.end) {
    const LevelRange band = band_from(first, spec, levels);
    const double margin = reach * spec.unit(band.end - 1);
    const Box grown = {area.x1 - margin, area.y1 - margin, area.x2 + margin, area.y2 + margin};
    add_tiles(band, grown, grown,
              std::sqrt(cells) * spec.unit(std::max(first - depth, levels.finest)), tiles);
  }
  return tiles;
}

}  // namespace partwise
