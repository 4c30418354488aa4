// Along one axis, s(q) - a (p - q)^2 - b (p - q) is a p-only term plus h(q) + 2 a p q, with
// h(q) = s(q) - a q^2 + b q. So the best q lies on the upper convex hull of h, and moves only
// forward as p grows. The hull needs no division.
#include "partwise/distance_transform.h"

#include <cmath>
#include <limits>
#include <vector>

#include "partwise/geometry.h"
#include "partwise/runtime.h"
#include "runtime/require.h"

namespace partwise {
namespace {

using Indices = MatrixOf<std::int32_t>;
constexpr int kLinesAtOnce = 16;
constexpr float kForbidden = -std::numeric_limits<float>::infinity();

struct Vertex {
  double position, height;
};

void transform_line(const float* scores, int count, double a, double b, Vertex* hull, float* best,
                    std::int32_t* sources) {
  int size = 0;
  for (int q = 0; q < count; ++q) {
    if (scores[q] == kForbidden) continue;
    const Vertex next = {static_cast<double>(q), scores[q] + (b - a * q) * q};
    for (; size >= 2; --size) {
      const Vertex &last = hull[size - 1], &before = hull[size - 2];
      if ((last.height - before.height) * (next.position - last.position) >
          (next.height - last.height) * (last.position - before.position)) {
        break;
      }
    }
    hull[size++] = next;
  }
  for (int p = 0, k = 0; p < count; ++p) {
    while (k + 1 < size && hull[k + 1].height - hull[k].height >
                               2 * a * p * (hull[k].position - hull[k + 1].position)) {
      ++k;
    }
    const int q = size > 0 ? static_cast<int>(hull[k].position) : p;
    best[p] = static_cast<float>(scores[q] - (a * (p - q) + b) * (p - q));
    sources[p] = q;
  }
}

/// Transforms each row and stores it as a column, so that two calls do both axes.
void transform_and_transpose(const MatrixView& scores, float a, float b, Matrix& best,
                             Indices& sources) {
  const int rows = static_cast<int>(scores.rows()), count = static_cast<int>(scores.cols());
  best.resize(count, rows);
  sources.resize(count, rows);
  parallel_for(ceil_divide(rows, kLinesAtOnce), [&](std::size_t group) {
    const int first = static_cast<int>(group) * kLinesAtOnce;
    const int lines = std::min(kLinesAtOnce, rows - first);
    std::vector<Vertex> hull(count);
    Matrix line_best(lines, count);
    Indices line_sources(lines, count);
    for (int line = 0; line < lines; ++line) {
      transform_line(scores.row(first + line).data(), count, a, b, hull.data(),
                     line_best.row(line).data(), line_sources.row(line).data());
    }
    best.middleCols(first, lines) = line_best.transpose();
    sources.middleCols(first, lines) = line_sources.transpose();
  });
}

}  // namespace

Placements distance_transform(const MatrixView& scores, const Deformation& cost) {
  require_within("ax", cost.ax, 0, 1e30);
  require_within("ay", cost.ay, 0, 1e30);
  require_within("bx", cost.bx, -1e30, 1e30);
  require_within("by", cost.by, -1e30, 1e30);
  require((scores.array() < -kForbidden).all(), "scores must not hold NaN or plus infinity");
  Placements out;
  Matrix along_x;
  Indices x_sources;
  transform_and_transpose(scores, cost.ax, cost.bx, along_x, x_sources);
  transform_and_transpose(along_x, cost.ay, cost.by, out.scores, out.y);
  out.x.resize(scores.rows(), scores.cols());
  parallel_for(scores.rows(), [&](std::size_t row) {
    const auto y = static_cast<Eigen::Index>(row);
    for (Eigen::Index x = 0; x < scores.cols(); ++x) out.x(y, x) = x_sources(x, out.y(y, x));
  });
  return out;
}

}  // namespace partwise
