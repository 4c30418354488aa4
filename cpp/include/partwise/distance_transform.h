// The generalised distance transform, which places a deformable part: for each anchor p,
//
//   best(p) = max over q of scores(q) - cost(p - q)
//
// (Felzenszwalb and Huttenlocher, Distance transforms of sampled functions, 2012.)
//
//   const Placements best = distance_transform(responses, part.deformation);
//   // For the anchor (x, y), the part lies at (best.x(y, x), best.y(y, x)).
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

/// A reach that is longer than any map.
inline constexpr int kUnbounded = 1 << 24;
/// Beyond this reach, ax and ay must not be negative.
inline constexpr int kLongestConcaveReach = 32;

/// q lies within `reach` cells of p on each axis. Scores are finite, or minus infinity where the
/// part may not go.
Placements distance_transform(const MatrixView& scores, const Deformation& cost,
                              int reach = kUnbounded);

}  // namespace partwise
