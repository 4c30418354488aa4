#include "kernels/short_rows.h"

#include <cmath>

#include "simd/loops.h"

namespace partwise {

using Eigen::Index;

ShortRows::ShortRows(Matrix& rows)
    : pairs_(MatrixOf<std::int32_t>::Zero(rows.rows(), (rows.cols() + 1) / 2)),
      scales_(rows.rows()) {
  for (Index row = 0; row < rows.rows(); ++row) {
    int exponent = 0;
    std::frexp(std::max(1.001F * rows.row(row).norm(), 1e-15F), &exponent);
    scales_[row] = std::ldexp(1.0F, exponent - 15);
    simd::loops().round_to_shorts(&rows(row, 0), static_cast<int>(rows.cols()), scales_[row],
                                  &pairs_(row, 0));
  }
}

ShortPanels::ShortPanels(const ShortRows& references) {
  const Index count = references.pairs_.rows();
  for (Index first = 0; first < count; first += simd::kPanelWidth) {
    const Index width = std::min<Index>(simd::kPanelWidth, count - first);
    panels_.emplace_back(MatrixOf<std::int32_t>::Zero(references.pairs_.cols(), simd::kPanelWidth))
        .leftCols(width) = references.pairs_.middleRows(first, width).transpose();
  }
  scales_ = Vector::Zero(std::ssize(panels_) * simd::kPanelWidth);
  scales_.head(count) = references.scales_;
}

void ShortPanels::products(const ShortRows& rows, Eigen::Ref<Matrix> out) const {
  for (Index first = 0; first < out.cols(); first += simd::kPanelWidth) {
    simd::loops().short_products(
        {.rows = rows.pairs_.data(),
         .row_scales = rows.scales_.data(),
         .row_count = static_cast<int>(rows.pairs_.rows()),
         .pairs = static_cast<int>(rows.pairs_.cols()),
         .panel = panels_[first / simd::kPanelWidth].data(),
         .panel_scales = &scales_[first],
         .column_count = static_cast<int>(std::min<Index>(simd::kPanelWidth, out.cols() - first)),
         .out = &out(0, first),
         .out_stride = out.outerStride()});
  }
}

}  // namespace partwise
