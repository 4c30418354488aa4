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

 private:
  Size size_;
  int channels_;
  float quantised_scale_;
  std::vector<float> floats_;
  std::vector<std::int8_t> bytes_;
};

/// Some cells of a quantised map, reduced by a star model's `screen_basis`.
FeatureMap reduce_cells(const FeatureMap& map, const Rect& cells, const Matrix& basis);

}  // namespace partwise
