// The structure kernel of Wang, Xiong, Jiang and Zheng:
//
//   K(a, b) = k(F0, F0') + sum_i w_i k(Fi, Fi') + lambda sum_i exp(-gamma |gi - gi'|^2)
//
// Each summand is a weighted base kernel over its own slice of an object's vector, so one list of
// terms expresses the root, the parts, their layout, and anything added to them.
#pragma once

#include <vector>

#include "partwise/matrix.h"

namespace partwise {

enum class BaseKernel : std::uint8_t {
  kLinear,      ///< a . b
  kPolynomial,  ///< (gamma a . b + 1)^2
  kRbf,         ///< exp(-gamma |a - b|^2)
  kEuclidean,   ///< -|a - b|^2 / 2
  kManhattan,   ///< -sum |a_i - b_i| / 2, in floats and with a gamma of 1
};

/// 16-bit integers run at twice the rate of floats, and keep 14 bits of each slice's length.
enum class Arithmetic : std::uint8_t { kFloats, kShorts };

struct KernelTerm {
  int size = 0;
  BaseKernel base = BaseKernel::kRbf;
  float gamma = 1;
  float weight = 1;
};

/// A sum of base kernels with its second argument fixed.
class StructureKernel {
 public:
  /// Each row of `references` holds the terms' slices, one after another.
  StructureKernel(std::vector<KernelTerm> terms, const MatrixView& references,
                  Arithmetic arithmetic = Arithmetic::kFloats);

  [[nodiscard]] Eigen::Index count() const { return count_; }
  /// objects x references. A value does not depend on the other objects.
  [[nodiscard]] Matrix operator()(const MatrixView& objects) const;
  void evaluate(const MatrixView& objects, Eigen::Ref<Matrix> out) const;

 private:
  /// What the inner loop needs of some vectors. Floats serve as their own words.
  struct Prepared {
    Matrix words, measures;
  };
  [[nodiscard]] Prepared prepare(const MatrixView& objects) const;

  std::vector<KernelTerm> terms_;
  bool shorts_;
  Eigen::Index count_, dimensions_, words_ = 0;
  std::vector<Prepared> panels_;
};

/// The product of any rows with the transpose of a fixed matrix. It borrows the kernel's loops,
/// which are chosen for the processor at run time, as Eigen's are not.
class MatrixProduct : private StructureKernel {
 public:
  explicit MatrixProduct(const MatrixView& right, Arithmetic arithmetic = Arithmetic::kFloats)
      : StructureKernel({{static_cast<int>(right.cols()), BaseKernel::kLinear}}, right,
                        arithmetic) {}

  using StructureKernel::count, StructureKernel::evaluate, StructureKernel::operator();
};

}  // namespace partwise
