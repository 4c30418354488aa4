// Dot products in 16-bit integers, which run at twice the rate of floats.
#pragma once

#include <vector>

#include "partwise/matrix.h"

namespace partwise {

/// Rows rounded to whole multiples of a power of two, each row's own, such that its length stays
/// below 2^15. That keeps 14 bits of the length, and no product of two rows overflows.
class ShortRows {
 public:
  /// Replaces `rows` by their rounded values, so that norms taken of them fit the products.
  explicit ShortRows(Matrix& rows);

 private:
  friend class ShortPanels;

  MatrixOf<std::int32_t> pairs_;
  Vector scales_;
};

/// The fixed side of a product.
class ShortPanels {
 public:
  explicit ShortPanels(const ShortRows& references);

  /// rows x references.
  void products(const ShortRows& rows, Eigen::Ref<Matrix> out) const;

 private:
  std::vector<MatrixOf<std::int32_t>> panels_;
  Vector scales_;
};

}  // namespace partwise
