#include "partwise/svm.h"

#include <numeric>
#include <vector>

#include "partwise/features.h"
#include "partwise/runtime.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {
namespace {

using Eigen::Index;

/// The same order on every platform, which std::shuffle does not promise.
void shuffle(std::vector<Index>& items, std::uint64_t& state) {
  for (std::size_t i = items.size(); i > 1; --i) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    std::swap(items[i - 1], items[(state >> 33) % i]);
  }
}

/// `Machine` gives margin(i), self_similarity(i) and add(i, coefficient).
template <typename Machine>
void descend(Machine& machine, DualProblem& problem, const SvmOptions& options) {
  std::vector<Index> all, active;
  for (Index i = 0; i < problem.labels.size(); ++i) {
    float& multiplier = problem.multipliers[i];
    multiplier = std::clamp(multiplier, 0.0F, problem.costs[i]);
    if (multiplier > 0) machine.add(i, multiplier * problem.labels[i]);
    if (problem.costs[i] > 0) all.push_back(i);
  }
  std::uint64_t state = 0;
  active = all;
  float last_worst = 1;
  problem.converged = false;
  for (int pass = 0; pass < options.max_passes; ++pass) {
    check_interrupt();
    const bool whole = active.size() == all.size();
    shuffle(active, state);
    float worst = 0;
    std::size_t kept = 0;
    for (const Index i : active) {
      float& multiplier = problem.multipliers[i];
      const float gradient = problem.labels[i] * machine.margin(i) - 1;
      const bool stuck = gradient > 0 ? multiplier == 0 : multiplier == problem.costs[i];
      // Examples well beyond their bound rest until the others have settled.
      if (!stuck || std::abs(gradient) < last_worst) active[kept++] = i;
      if (stuck) continue;
      worst = std::max(worst, std::abs(gradient));
      if (std::abs(gradient) < options.tolerance / 4) continue;
      const float next =
          std::clamp(multiplier - gradient / machine.self_similarity(i), 0.0F, problem.costs[i]);
      machine.add(i, (next - multiplier) * problem.labels[i]);
      multiplier = next;
    }
    active.resize(kept);
    last_worst = worst;
    if (worst < options.tolerance) {
      problem.converged = whole;
      if (whole) return;
      active = all;
    }
  }
}

/// Works on cells less their mean: HOG's large common part would make every step undo the others.
class LinearMachine {
 public:
  LinearMachine(const Eigen::Ref<const ByteMatrix>& cells, const MatrixView& extras,
                const Vector& offsets, const DualProblem& problem, float bias_feature)
      : cells_(cells),
        extras_(extras),
        offsets_(offsets),
        size_(static_cast<int>(cells.cols())),
        bias_square_(bias_feature * bias_feature),
        mean_(Vector::Zero(size_)),
        sums_(Vector::Zero(size_)),
        extra_weights_(Vector::Zero(extras.cols())),
        mean_dots_(cells.rows()),
        norms_(cells.rows()) {
    const float total_cost = std::max(problem.costs.sum(), 1e-30F);
    for (Index i = 0; i < cells.rows(); ++i) {
      loops_.add_bytes(row(i), problem.costs[i] / total_cost / kQuantisedOne, size_, mean_.data());
    }
    mean_norm_ = mean_.squaredNorm();
    for (Index i = 0; i < cells.rows(); ++i) {
      mean_dots_[i] = dot(i, mean_);
      const auto square = std::transform_reduce(row(i), row(i) + size_, row(i), std::uint64_t{0});
      norms_[i] = std::max(static_cast<float>(square) / (kQuantisedOne * kQuantisedOne) -
                               2 * mean_dots_[i] + mean_norm_,
                           1e-6F) +
                  extras.row(i).squaredNorm() + bias_square_;
    }
  }

  [[nodiscard]] float margin(Index i) const {
    return dot(i, sums_) + static_cast<float>(bias() - total_ * mean_dots_[i]) +
           extras_.row(i).dot(extra_weights_) + offsets_[i];
  }
  [[nodiscard]] float self_similarity(Index i) const { return norms_[i]; }

  void add(Index i, float coefficient) {
    loops_.add_bytes(row(i), coefficient / kQuantisedOne, size_, sums_.data());
    extra_weights_ += coefficient * extras_.row(i).transpose();
    total_ += coefficient;
    sums_dot_mean_ += static_cast<double>(coefficient) * mean_dots_[i];
  }

  [[nodiscard]] LinearSvm result() const {
    LinearSvm svm = {sums_ - static_cast<float>(total_) * mean_, extra_weights_,
                     static_cast<float>(bias()), Vector(cells_.rows())};
    for (Index i = 0; i < cells_.rows(); ++i) svm.margins[i] = margin(i);
    return svm;
  }

 private:
  [[nodiscard]] const std::uint8_t* row(Index i) const { return cells_.row(i).data(); }
  [[nodiscard]] float dot(Index i, const Vector& weights) const {
    return loops_.dot_bytes(row(i), weights.data(), size_) / kQuantisedOne;
  }
  [[nodiscard]] double bias() const {
    return total_ * (mean_norm_ + bias_square_) - sums_dot_mean_;
  }

  const simd::Loops& loops_ = simd::loops();
  const Eigen::Ref<const ByteMatrix>& cells_;
  const MatrixView& extras_;
  const Vector& offsets_;
  int size_;
  float bias_square_, mean_norm_ = 0;
  double total_ = 0, sums_dot_mean_ = 0;
  Vector mean_, sums_, extra_weights_, mean_dots_, norms_;
};

class KernelMachine {
 public:
  KernelMachine(const MatrixView& gram, float bias_feature)
      : gram_(gram),
        bias_square_(bias_feature * bias_feature),
        diagonal_(gram.diagonal()),
        sums_(Vector::Zero(gram.rows())) {}

  [[nodiscard]] float margin(Index i) const { return sums_[i] + bias_; }
  [[nodiscard]] float self_similarity(Index i) const {
    return std::max(diagonal_[i] + bias_square_, 1e-12F);
  }

  void add(Index i, float coefficient) {
    simd::loops().add_floats(gram_.row(i).data(), coefficient, static_cast<int>(sums_.size()),
                             sums_.data());
    bias_ += coefficient * bias_square_;
  }

  [[nodiscard]] Vector margins() const { return sums_.array() + bias_; }

 private:
  const MatrixView& gram_;
  float bias_square_, bias_ = 0;
  Vector diagonal_, sums_;
};

void validate(const DualProblem& problem, Index count) {
  require(problem.labels.size() == count && problem.costs.size() == count &&
              problem.multipliers.size() == count,
          "each of the ", count, " examples needs a label, a cost and a multiplier");
  require((problem.labels.array().abs() == 1).all(), "labels must be +1 or -1");
  require((problem.costs.array() >= 0).all(), "costs must not be negative");
}

}  // namespace

LinearSvm fit_linear_svm(const Eigen::Ref<const ByteMatrix>& cells, const MatrixView& extras,
                         const Vector& offsets, DualProblem& problem, const SvmOptions& options) {
  validate(problem, cells.rows());
  require(extras.rows() == cells.rows() && offsets.size() == cells.rows(),
          "each example needs a row of extras and an offset");
  LinearMachine machine(cells, extras, offsets, problem, options.bias_feature);
  descend(machine, problem, options);
  return machine.result();
}

Vector fit_kernel_svm(const MatrixView& gram, DualProblem& problem, const SvmOptions& options) {
  require(gram.rows() == gram.cols(), "the Gram matrix must be square");
  validate(problem, gram.rows());
  KernelMachine machine(gram, options.bias_feature);
  descend(machine, problem, options);
  return machine.margins();
}

}  // namespace partwise
