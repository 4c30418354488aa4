// The structure kernel of Wang, Xiong, Jiang and Zheng:
//
//   K(a, b) = k(F0, F0') + sum_i w_i k(Fi, Fi') + lambda sum_i exp(-gamma |gi - gi'|^2)
//
// Each summand is a weighted base kernel over its own stretch of an object's vector, so one list of
// terms expresses the root, the parts, their layout, and anything added to them.
#pragma once

#include <vector>

#include "partwise/matrix.h"

namespace partwise {

enum class BaseKernel : std::uint8_t {
  kLinear,      ///< a . b
  kPolynomial,  ///< (gamma a . b + 1)^2
  kRbf,         ///< exp(-gamma |a - b|^2)
  kLesser,      ///< gamma times the sum of min(a_i, b_i)
};

struct KernelTerm {
  int size = 0;
  BaseKernel base = BaseKernel::kRbf;
  float gamma = 1;
  float weight = 1;
};

/// A sum of base kernels with its second argument fixed.
class StructureKernel {
 public:
  /// Each row of `references` holds the terms' stretches, one after another.
  StructureKernel(std::vector<KernelTerm> terms, const MatrixView& references);
  /// The plain dot product with each reference.
  explicit StructureKernel(const MatrixView& references);

  /// objects x references. A value does not depend on the other objects.
  [[nodiscard]] Matrix operator()(const MatrixView& objects) const;
  void evaluate(const MatrixView& objects, Eigen::Ref<Matrix> out) const;

  [[nodiscard]] Eigen::Index reference_count() const { return count_; }

 private:
  [[nodiscard]] Matrix squared_norms(const MatrixView& objects) const;

  std::vector<KernelTerm> terms_;
  Eigen::Index count_, dimensions_;
  std::vector<Matrix> panels_, panel_norms_;
};

}  // namespace partwise
