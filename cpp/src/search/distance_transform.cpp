// Each axis is transformed in turn. Longer and longer moves are tried, for many cells at once,
// until not even the line's greatest score would repay the move.
//
// Lines that need long moves take a way that is linear whatever the scores. Along one axis,
// s(q) - a (p - q)^2 - b (p - q) is a p-only term plus h(q) + 2 a p q, with
// h(q) = s(q) - a q^2 + b q. So the best q lies on the upper convex hull of h, and moves only
// forward as p grows. The hull needs no division.
#include "partwise/distance_transform.h"

#include <atomic>
#include <cmath>
#include <limits>
#include <vector>

#include "partwise/planes.h"
#include "partwise/runtime.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {
namespace {

using simd::kMoveBlock, simd::kMoveReach;
using Line = Eigen::Map<Eigen::ArrayXf>;
constexpr int kBandRows = 64;
constexpr float kInfinity = std::numeric_limits<float>::infinity(), kForbidden = -kInfinity;

struct Vertex {
  double position, height;
};

void walk_hull(const float* scores, int count, double a, double b, Vertex* hull, float* best,
               std::int32_t* moves) {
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
    moves[p] = q - p;
  }
}

simd::MoveCosts costs_of(double a, double b, int count) {
  simd::MoveCosts costs{};
  float least = kInfinity;
  for (int length = std::max(count, kMoveReach + 1); length >= 1; --length) {
    const auto cost = [&](double d) {
      return length < count ? static_cast<float>(std::min((a * d + b) * d, 1e38)) : kInfinity;
    };
    least = std::min({least, cost(length), cost(-length)});
    if (length > kMoveReach + 1) continue;
    costs.forward[length] = cost(-length);
    costs.backward[length] = cost(length);
    costs.least[length] = least;
  }
  return costs;
}

class Transform {
 public:
  Transform(const MatrixView& scores, const Deformation& cost)
      : scores_(scores),
        cost_(cost),
        rows_(static_cast<int>(scores.rows())),
        columns_(static_cast<int>(scores.cols())),
        width_(ceil_divide(columns_, kMoveBlock) * kMoveBlock),
        along_x_({0, -kMoveReach, width_, rows_ + kMoveReach}, 2, sizeof(float)),
        column_limits_(Matrix::Constant(ceil_divide(rows_, kBandRows), width_, kForbidden)),
        far_blocks_(width_ / kMoveBlock),
        out_{Matrix(rows_, columns_), Indices(rows_, columns_), Indices(rows_, columns_)} {
    for (const int y : {-kMoveReach, rows_}) {
      std::fill_n(best_along_x(0, y), std::ptrdiff_t{width_} * kMoveReach, kForbidden);
    }
  }

  Placements run() {
    const auto by_bands = [&](auto method, const simd::MoveCosts& costs) {
      parallel_for(column_limits_.rows(), [&](std::size_t band) {
        const int first = static_cast<int>(band) * kBandRows;
        (this->*method)(first, std::min(first + kBandRows, rows_), costs);
      });
    };
    by_bands(&Transform::along_rows, costs_of(cost_.ax, cost_.bx, columns_));
    column_limits_.row(0) = column_limits_.colwise().maxCoeff().eval();
    by_bands(&Transform::down_columns, costs_of(cost_.ay, cost_.by, rows_));
    parallel_for(far_blocks_.size(), [&](std::size_t block) {
      if (far_blocks_[block]) down_far_columns(static_cast<int>(block) * kMoveBlock);
    });
    return std::move(out_);
  }

 private:
  using Indices = MatrixOf<std::int32_t>;

  [[nodiscard]] float* best_along_x(int x, int y) const { return along_x_.at<float>(0, x, y); }
  [[nodiscard]] std::int32_t* x_moves(int x, int y) const {
    return along_x_.at<std::int32_t>(1, x, y);
  }

  void along_rows(int first, int end, const simd::MoveCosts& costs) {
    const simd::Loops& loops = simd::loops();
    std::vector<float> padded(width_ + 2 * kMoveReach, kForbidden), limits(width_, kForbidden);
    std::vector<Vertex> hull(columns_);
    Line line(&padded[kMoveReach], columns_),
        column_limits(&column_limits_(first / kBandRows, 0), columns_);
    for (int y = first; y < end; ++y) {
      int unusable = 0;
      std::copy_n(scores_.row(y).data(), columns_, line.data());
      for (int x = 0; x < columns_; ++x) unusable |= static_cast<int>(!(line[x] < kInfinity));
      require(unusable == 0, "scores must not hold NaN or plus infinity");
      std::fill_n(limits.begin(), columns_, loops.greatest(line.data(), 0, 1, columns_));
      bool near = true;
      for (int x = 0; x < width_ && near; x += kMoveBlock) {
        near = loops.best_moves(line.data() + x, 1, &limits[x], costs, best_along_x(x, y),
                                x_moves(x, y));
      }
      if (!near) {
        walk_hull(line.data(), columns_, cost_.ax, cost_.bx, hull.data(), best_along_x(0, y),
                  x_moves(0, y));
      }
      std::fill(best_along_x(columns_, y), best_along_x(width_, y), 0.0F);
      column_limits = column_limits.max(Line(best_along_x(0, y), columns_));
    }
  }

  void down_columns(int first, int end, const simd::MoveCosts& costs) {
    const auto best_moves = simd::loops().best_moves;
    float best[kMoveBlock];
    std::int32_t moves[kMoveBlock];
    for (int y = first; y < end; ++y) {
      for (int x = 0; x < width_; x += kMoveBlock) {
        std::atomic<bool>& far = far_blocks_[x / kMoveBlock];
        if (!far &&
            best_moves(best_along_x(x, y), width_, &column_limits_(0, x), costs, best, moves)) {
          write_block(x, y, best, moves);
        } else {
          far.store(true, std::memory_order_relaxed);
        }
      }
    }
  }

  void down_far_columns(int x) {
    using Block = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;
    const Matrix lines = Block(best_along_x(x, 0), rows_, kMoveBlock, width_).transpose();
    Matrix best = Matrix::Zero(kMoveBlock, rows_);
    Indices moves = Indices::Zero(kMoveBlock, rows_);
    std::vector<Vertex> hull(rows_);
    for (int i = 0; i < std::min(kMoveBlock, columns_ - x); ++i) {
      walk_hull(lines.row(i).data(), rows_, cost_.ay, cost_.by, hull.data(), &best(i, 0),
                &moves(i, 0));
    }
    best.transposeInPlace();
    moves.transposeInPlace();
    for (int y = 0; y < rows_; ++y) write_block(x, y, &best(y, 0), &moves(y, 0));
  }

  void write_block(int x, int y, const float* best, const std::int32_t* moves) {
    const int count = std::min(kMoveBlock, columns_ - x);
    const std::ptrdiff_t stride = width_;
    const std::int32_t* sideways = x_moves(x, y);
    std::int32_t *xs = &out_.x(y, x), *ys = &out_.y(y, x);
    std::copy_n(best, count, &out_.scores(y, x));
    for (int i = 0; i < count; ++i) ys[i] = y + moves[i];
    for (int i = 0; i < count; ++i) xs[i] = x + i + sideways[moves[i] * stride + i];
  }

  const MatrixView& scores_;
  Deformation cost_;
  int rows_, columns_, width_;
  Planes along_x_;
  Matrix column_limits_;
  std::vector<std::atomic<bool>> far_blocks_;
  Placements out_;
};

}  // namespace

Placements distance_transform(const MatrixView& scores, const Deformation& cost) {
  require_within("ax", cost.ax, 0, 1e30);
  require_within("ay", cost.ay, 0, 1e30);
  require_within("bx", cost.bx, -1e20, 1e20);
  require_within("by", cost.by, -1e20, 1e20);
  require_within("a side of the scores", std::max(scores.rows(), scores.cols()), 0, 1 << 24);
  if (scores.size() == 0) return {scores, scores.cast<std::int32_t>(), scores.cast<std::int32_t>()};
  return Transform(scores, cost).run();
}

}  // namespace partwise
