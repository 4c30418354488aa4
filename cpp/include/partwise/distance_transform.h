#pragma once

#include "partwise/matrix.h"

namespace partwise {

/// cost(dx, dy) = ax dx^2 + bx dx + ay dy^2 + by dy
struct Deformation {
  float ax = 0, bx = 0, ay = 0, by = 0;

  [[nodiscard]] float x_cost(float dx) const { return (ax * dx + bx) * dx; }
  [[nodiscard]] float y_cost(float dy) const { return (ay * dy + by) * dy; }
};

struct Placements {
  Matrix scores;
  MatrixOf<std::int32_t> x, y;  ///< The best q for each p.
};

/// Best placement of a part around each anchor:
///   out(p) = max over q of scores(q) - cost(p - q)
/// Linear in the number of cells (Felzenszwalb and Huttenlocher, 2012). Needs ax, ay >= 0. Scores
/// are finite, or minus infinity where the part may not go.
Placements distance_transform(const MatrixView& scores, const Deformation& cost);

}  // namespace partwise
