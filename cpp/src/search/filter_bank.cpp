#include "partwise/filter_bank.h"

#include <limits>

#include "partwise/runtime.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {
namespace {

using Eigen::Index;

/// Quarter `index` of a range. On a short range quarters overlap, so that none is empty.
std::pair<int, int> quarter(int first, int length, int index) {
  const int begin = index * length / 4;
  return {first + begin, first + std::max((index + 1) * length / 4, begin + 1)};
}

void pool_regions(const Planes& scores, const Rect& positions, float* out) {
  using Grid = Eigen::Matrix<float, 4, 4, Eigen::RowMajor>;
  Eigen::Map<Grid> fine(out + 5);
  const auto greatest = simd::loops().greatest;
  for (int row = 0; row < 4; ++row) {
    const auto [y1, y2] = quarter(positions.y1, positions.height(), row);
    for (int column = 0; column < 4; ++column) {
      const auto [x1, x2] = quarter(positions.x1, positions.width(), column);
      fine(row, column) =
          greatest(scores.at<float>(0, x1, y1), scores.row_stride(), y2 - y1, x2 - x1);
    }
  }
  for (Index i = 0; i < 4; ++i) out[1 + i] = fine.block<2, 2>(i / 2 * 2, i % 2 * 2).maxCoeff();
  out[0] = fine.maxCoeff();
}

}  // namespace

FilterBank::FilterBank(const FeatureSpec& spec, const std::vector<Filter>& filters) : spec_(spec) {
  spec.validate();
  require(!filters.empty(), "a filter bank needs a filter");
  for (const Filter& filter : filters) {
    filter.validate(spec.channels());
    filters_.emplace_back(filter);
    largest_ = {std::max(largest_.width, filter.size.width),
                std::max(largest_.height, filter.size.height)};
  }
}

Matrix FilterBank::pool(const ImageView& image, std::span<const int> levels) const {
  const auto centres = [&](int level) {
    return hull(spec_.described(image.size, level), Rect{1, 1, 2, 2});
  };
  LevelAreas areas;
  for (const int level : levels)
    areas[level] = centres(level).grown(largest_.width / 2, largest_.height / 2);
  const Pyramid pyramid(to_pixels(image), spec_, areas, Precision::kQuantised);
  constexpr Index kBatch = 32;
  Matrix out(std::ssize(filters_), std::ssize(levels) * kPoolRegions);
  parallel_for((out.rows() + kBatch - 1) / kBatch, [&](std::size_t batch) {
    const Index first = static_cast<Index>(batch) * kBatch;
    for (Index i = 0; i < std::ssize(levels); ++i) {
      const Planes scores(areas.at(levels[i]), 1, sizeof(float));
      const Rect cells = centres(levels[i]);
      for (Index f = first; f < std::min(first + kBatch, out.rows()); ++f) {
        const int left = filters_[f].size().width / 2, top = filters_[f].size().height / 2;
        const Rect positions = {cells.x1 - left, cells.y1 - top, cells.x2 - left, cells.y2 - top};
        filters_[f].respond(pyramid.level(levels[i]), positions, scores);
        pool_regions(scores, positions, &out(f, i * kPoolRegions));
      }
    }
  });
  return out;
}

Matrix FilterBank::describe(const ImageView& image, std::span<const int> levels) const {
  LevelAreas areas;
  Index count = 0;
  for (const Correlator& filter : filters_) {
    require(filter.size().width == largest_.width && filter.size().height == largest_.height,
            "descriptors need filters of one size");
  }
  for (const int level : levels) {
    const Rect cells = spec_.described(image.size, level);
    const Rect positions = filters_[0].positions_within(cells);
    if (!positions.empty() && areas.emplace(level, cells).second) {
      count += Index{positions.width()} * positions.height();
    }
  }
  const Pyramid pyramid(to_pixels(image), spec_, areas, Precision::kQuantised);
  const int values = static_cast<int>(filters_.size()) + 2;
  Matrix out(count, values);
  float* next = out.data();
  for (const auto& [level, map] : pyramid.levels()) {
    const Rect positions = filters_[0].positions_within(map.planes.area());
    const Planes planes(positions, values, sizeof(float));
    for (int f = 0; f < values - 2; ++f) filters_[f].respond(map, positions, planes, f);
    const Box grid = spec_.grid(image.size, level).box();
    for (int y = positions.y1; y < positions.y2; ++y) {
      for (int x = positions.x1; x < positions.x2; ++x) {
        *planes.at<float>(values - 2, x, y) =
            static_cast<float>((x + largest_.width / 2.0) / grid.x2);
        *planes.at<float>(values - 1, x, y) =
            static_cast<float>((y + largest_.height / 2.0) / grid.y2);
      }
    }
    simd::loops().interleave(planes.at<float>(0, positions.x1, positions.y1), planes.plane_stride(),
                             values, static_cast<int>(planes.plane_stride()), next);
    next += planes.plane_stride() * values;
  }
  return out;
}

}  // namespace partwise
