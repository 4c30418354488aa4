// Each axis is transformed in turn. Longer and longer displacements are tried, for many cells at
// once, until not even the line's greatest score would repay one.
//
// Lines that need long displacements are divided and conquered. With a convex cost, the best place
// never moves back as the anchor moves forward. So the best place of the middle anchor bounds those
// of the anchors on either side, and a line of n cells takes n log n steps, all in vectors.
// Neighbouring columns usually have about the same places, and then go together as a strip.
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

using simd::kNearBlock, simd::kNearReach, simd::kStripLines;
using Line = Eigen::Map<Eigen::ArrayXf>;
constexpr int kBandRows = 64, kSpare = simd::kMaxLanes;
constexpr float kInfinity = std::numeric_limits<float>::infinity(), kForbidden = -kInfinity;
static_assert(kLongestConcaveReach <= kNearReach);

/// The costs along one axis of `length` cells, as the inner loops take them.
class AxisCosts {
 public:
  AxisCosts(double a, double b, int length, int reach)
      : length_(length),
        reach_(std::min(reach, length - 1)),
        zero_(std::max(length, kNearReach + 2) + kSpare),
        costs_(2 * zero_ + 1, kInfinity) {
    for (int d = -reach_; d <= reach_; ++d) {
      costs_[zero_ + d] = static_cast<float>(std::clamp((a * d + b) * d, -1e38, 1e38));
    }
    reversed_.assign(costs_.rbegin(), costs_.rend());
    float least = kInfinity;
    for (int d = std::max(reach_, kNearReach + 1); d >= 1; --d) {
      least = std::min({least, costs_[zero_ + d], costs_[zero_ - d]});
      if (d > kNearReach + 1) continue;
      near_.forward[d] = costs_[zero_ - d];
      near_.backward[d] = costs_[zero_ + d];
      near_.least[d] = least;
    }
  }

  [[nodiscard]] const simd::NearCosts& near() const { return near_; }
  /// Cells that transform_near may read beyond each end of a line.
  [[nodiscard]] int padding() const { return std::min(reach_ + 1, kNearReach); }
  [[nodiscard]] simd::FarLines far(const float* scores, float* best,
                                   std::int32_t* displacements) const {
    return {scores, length_, &costs_[zero_], &reversed_[zero_], best, displacements};
  }

 private:
  int length_, reach_, zero_;
  std::vector<float> costs_, reversed_;
  simd::NearCosts near_{};
};

class Transform {
 public:
  Transform(const MatrixView& scores, const Deformation& cost, int reach)
      : scores_(scores),
        rows_(static_cast<int>(scores.rows())),
        columns_(static_cast<int>(scores.cols())),
        width_(ceil_divide(columns_, kNearBlock) * kNearBlock),
        x_costs_(cost.ax, cost.bx, columns_, reach),
        y_costs_(cost.ay, cost.by, rows_, reach),
        along_x_({0, -y_costs_.padding(), width_, rows_ + y_costs_.padding()}, 2, sizeof(float)),
        column_limits_(Matrix::Constant(ceil_divide(rows_, kBandRows), width_, kForbidden)),
        far_blocks_(width_ / kNearBlock),
        out_{Matrix(rows_, columns_), Indices(rows_, columns_), Indices(rows_, columns_)} {
    for (const int y : {-y_costs_.padding(), rows_}) {
      std::fill_n(best_along_x(0, y), std::ptrdiff_t{width_} * y_costs_.padding(), kForbidden);
    }
  }

  Placements run() {
    const auto by_bands = [&](auto method) {
      parallel_for(column_limits_.rows(), [&](std::size_t band) {
        const int first = static_cast<int>(band) * kBandRows;
        (this->*method)(first, std::min(first + kBandRows, rows_));
      });
    };
    by_bands(&Transform::along_rows);
    column_limits_.row(0) = column_limits_.colwise().maxCoeff().eval();
    by_bands(&Transform::down_near_columns);
    parallel_for(far_blocks_.size(), [&](std::size_t block) {
      if (far_blocks_[block]) down_far_columns(static_cast<int>(block) * kNearBlock);
    });
    return std::move(out_);
  }

 private:
  using Indices = MatrixOf<std::int32_t>;

  [[nodiscard]] float* best_along_x(int x, int y) const { return along_x_.at<float>(0, x, y); }
  [[nodiscard]] std::int32_t* x_displacements(int x, int y) const {
    return along_x_.at<std::int32_t>(1, x, y);
  }

  void along_rows(int first, int end) {
    const simd::Loops& loops = simd::loops();
    std::vector<float> padded(width_ + 2 * kNearReach, kForbidden), limits(width_, kForbidden);
    Line line(&padded[kNearReach], columns_),
        column_limits(&column_limits_(first / kBandRows, 0), columns_);
    for (int y = first; y < end; ++y) {
      int unusable = 0;
      std::copy_n(scores_.row(y).data(), columns_, line.data());
      for (int x = 0; x < columns_; ++x) unusable |= static_cast<int>(!(line[x] < kInfinity));
      require(unusable == 0, "scores must not hold NaN or plus infinity");
      std::fill_n(limits.begin(), columns_, loops.greatest(line.data(), 0, 1, columns_));
      bool near = true;
      for (int x = 0; x < width_ && near; x += kNearBlock) {
        near = loops.transform_near(line.data() + x, 1, &limits[x], x_costs_.near(),
                                    best_along_x(x, y), x_displacements(x, y));
      }
      if (!near) {
        loops.transform_line(x_costs_.far(line.data(), best_along_x(0, y), x_displacements(0, y)));
      }
      // Copies of the last column do not widen a strip's span of places.
      std::fill(best_along_x(columns_, y), best_along_x(width_, y), *best_along_x(columns_ - 1, y));
      column_limits = column_limits.max(Line(best_along_x(0, y), columns_));
    }
  }

  void down_near_columns(int first, int end) {
    const auto transform_near = simd::loops().transform_near;
    float best[kNearBlock];
    std::int32_t displacements[kNearBlock];
    for (int y = first; y < end; ++y) {
      for (int x = 0; x < width_; x += kNearBlock) {
        std::atomic<bool>& far = far_blocks_[x / kNearBlock];
        if (far) continue;
        if (transform_near(best_along_x(x, y), width_, &column_limits_(0, x), y_costs_.near(), best,
                           displacements)) {
          write_block(x, y, best, displacements);
        } else {
          far.store(true, std::memory_order_relaxed);
        }
      }
    }
  }

  void down_far_columns(int x) {
    const simd::Loops& loops = simd::loops();
    Matrix strips(kNearBlock / kStripLines * rows_, kStripLines), best(rows_, kNearBlock);
    Indices displacements(rows_, kNearBlock);
    for (int y = 0; y < rows_; ++y) {
      for (int i = 0; i < kNearBlock / kStripLines; ++i) {
        std::copy_n(best_along_x(x + i * kStripLines, y), kStripLines, &strips(i * rows_ + y, 0));
      }
    }
    for (int first = 0; first < std::min(kNearBlock, columns_ - x); first += kStripLines) {
      const auto strip = strips.middleRows(Eigen::Index{first} / kStripLines * rows_, rows_);
      if (loops.transform_strip(
              y_costs_.far(strip.data(), &best(0, first), &displacements(0, first)))) {
        continue;
      }
      Vector line = Vector::Zero(rows_ + kSpare), line_best(rows_);
      Eigen::VectorXi line_displacements(rows_);
      for (int i = 0; i < kStripLines; ++i) {
        line.head(rows_) = strip.col(i);
        loops.transform_line(
            y_costs_.far(line.data(), line_best.data(), line_displacements.data()));
        best.col(first + i) = line_best;
        displacements.col(first + i) = line_displacements;
      }
    }
    for (int y = 0; y < rows_; ++y) write_block(x, y, &best(y, 0), &displacements(y, 0));
  }

  void write_block(int x, int y, const float* best, const std::int32_t* displacements) {
    const int count = std::min(kNearBlock, columns_ - x);
    const std::ptrdiff_t stride = width_;
    const std::int32_t* sideways = x_displacements(x, y);
    std::int32_t *xs = &out_.x(y, x), *ys = &out_.y(y, x);
    std::copy_n(best, count, &out_.scores(y, x));
    for (int i = 0; i < count; ++i) ys[i] = y + displacements[i];
    for (int i = 0; i < count; ++i) xs[i] = x + i + sideways[displacements[i] * stride + i];
  }

  const MatrixView& scores_;
  int rows_, columns_, width_;
  AxisCosts x_costs_, y_costs_;
  Planes along_x_;
  Matrix column_limits_;
  std::vector<std::atomic<bool>> far_blocks_;
  Placements out_;
};

}  // namespace

Placements distance_transform(const MatrixView& scores, const Deformation& cost, int reach) {
  require_within("reach", reach, 0, kUnbounded);
  const double least = reach > kLongestConcaveReach ? 0 : -1e20;
  require_within("ax", cost.ax, least, 1e30);
  require_within("ay", cost.ay, least, 1e30);
  require_within("bx", cost.bx, -1e20, 1e20);
  require_within("by", cost.by, -1e20, 1e20);
  require_within("a side of the scores", std::max(scores.rows(), scores.cols()), 0, kUnbounded);
  if (scores.size() == 0) return {scores, scores.cast<std::int32_t>(), scores.cast<std::int32_t>()};
  return Transform(scores, cost, reach).run();
}

}  // namespace partwise
