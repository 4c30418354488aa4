// Filter responses: response(p) = sum over the filter's cells c of weights(c) . features(p + c).
#pragma once

#include <cstdint>
#include <vector>

#include "partwise/model.h"

namespace partwise {

/// A filter laid out for the inner loops, in both precisions.
class Correlator {
 public:
  explicit Correlator(const Filter& filter);

  [[nodiscard]] Size size() const { return size_; }
  /// The positions at which the filter lies within `cells`.
  [[nodiscard]] Rect positions_within(const Rect& cells) const {
    return {cells.x1, cells.y1, cells.x2 - size_.width + 1, cells.y2 - size_.height + 1};
  }

  /// Writes the responses at `positions` into the same place of `out`. The filter must lie within
  /// the map at all of them.
  void respond(const FeatureMap& map, const Rect& positions, const Planes& out,
               int plane = 0) const;
  /// The very same response, at one position of a quantised map.
  [[nodiscard]] float respond_at(const FeatureMap& map, int x, int y) const;
  /// The most positions that take less time one by one than a tile of so many `rows` does.
  [[nodiscard]] int few_positions(const FeatureMap& map, int rows) const;

 private:
  Size size_;
  int channels_;
  float quantised_scale_;
  std::vector<float> floats_;
  std::vector<std::int8_t> bytes_, byte_rows_;
};

/// Some cells of a quantised map, reduced by a star model's `screen_basis`.
FeatureMap reduce_cells(const FeatureMap& map, const Rect& cells, const Matrix& basis);

}  // namespace partwise
