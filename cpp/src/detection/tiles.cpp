#include "detection/tiles.h"

#include <cmath>

namespace partwise {
namespace {

constexpr double kBeyond = 1e30;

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
  // Two octaves at a time: a tile's margin is as wide as a window of its coarsest level.
  const int band = 2 * spec.interval;
  for (int first = levels.first; first < levels.end; first += band) {
    const Size finest = spec.grid(image, std::max(first - depth, levels.finest));
    if (static_cast<double>(finest.width) * finest.height <= cells) {
      tiles.push_back({{first, levels.end}, -kBeyond, -kBeyond, kBeyond, kBeyond});
      break;
    }
    const double side = std::sqrt(cells);
    const int columns = static_cast<int>(std::ceil(finest.width / side));
    const int rows = static_cast<int>(std::ceil(finest.height / side));
    const auto edge = [](int index, int count, double length) {
      return index == 0 ? -kBeyond : index == count ? kBeyond : length * index / count;
    };
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) {
        tiles.push_back({{first, std::min(first + band, levels.end)},
                         edge(column, columns, image.width),
                         edge(row, rows, image.height),
                         edge(column + 1, columns, image.width),
                         edge(row + 1, rows, image.height)});
      }
    }
  }
  return tiles;
}

}  // namespace partwise
