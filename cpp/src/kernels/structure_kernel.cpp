#include "partwise/structure_kernel.h"

#include "partwise/runtime.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {

using Eigen::Index;

StructureKernel::StructureKernel(std::vector<KernelTerm> terms, const MatrixView& references)
    : terms_(std::move(terms)), count_(references.rows()), dimensions_(references.cols()) {
  Index total = 0;
  for (const KernelTerm& term : terms_) {
    require_within("a term's size", term.size, 0, 1e9);
    require_within("gamma", term.gamma, 0, 1e30);
    require_within("a term's weight", term.weight, 0, 1e30);
    total += term.size;
  }
  require(total == dimensions_, "the kernel's terms cover ", total, " values, but objects have ",
          dimensions_);
  const Matrix norms = squared_norms(references);
  for (Index first = 0; first < count_; first += simd::kPanelWidth) {
    const Index width = std::min<Index>(simd::kPanelWidth, count_ - first);
    panels_.emplace_back(Matrix::Zero(dimensions_, simd::kPanelWidth)).leftCols(width) =
        references.middleRows(first, width).transpose();
    panel_norms_.emplace_back(Matrix::Zero(norms.cols(), simd::kPanelWidth)).leftCols(width) =
        norms.middleRows(first, width).transpose();
  }
}

StructureKernel::StructureKernel(const MatrixView& references)
    : StructureKernel({{static_cast<int>(references.cols()), BaseKernel::kLinear}}, references) {}

Matrix StructureKernel::squared_norms(const MatrixView& objects) const {
  Matrix norms = Matrix::Zero(objects.rows(), static_cast<Index>(terms_.size()));
  Index first = 0, column = 0;
  for (const KernelTerm& term : terms_) {
    if (term.base == BaseKernel::kRbf) {
      // In double, so that rounding does not depend on how a row is aligned.
      norms.col(column) =
          objects.middleCols(first, term.size).cast<double>().rowwise().squaredNorm().cast<float>();
    }
    first += term.size;
    ++column;
  }
  return norms;
}

Matrix StructureKernel::operator()(const MatrixView& objects) const {
  Matrix out(objects.rows(), count_);
  evaluate(objects, out);
  return out;
}

void StructureKernel::evaluate(const MatrixView& objects, Eigen::Ref<Matrix> out) const {
  require(objects.cols() == dimensions_, "objects have ", objects.cols(),
          " values, but the references have ", dimensions_);
  constexpr Index kBlockRows = 96;
  std::vector<simd::GramTerm> terms;
  terms.reserve(terms_.size());
  for (const KernelTerm& term : terms_) {
    terms.push_back({term.size, static_cast<simd::Base>(term.base), term.gamma, term.weight});
  }
  parallel_for((objects.rows() + kBlockRows - 1) / kBlockRows, [&](std::size_t block) {
    const Index first_row = static_cast<Index>(block) * kBlockRows;
    const auto rows =
        objects.middleRows(first_row, std::min(kBlockRows, objects.rows() - first_row));
    const Matrix norms = squared_norms(rows);
    for (std::size_t panel = 0; panel < panels_.size(); ++panel) {
      const Index first = static_cast<Index>(panel) * simd::kPanelWidth;
      simd::loops().gram(
          {.terms = terms.data(),
           .term_count = static_cast<int>(terms.size()),
           .rows = rows.data(),
           .row_stride = objects.outerStride(),
           .row_norms = norms.data(),
           .row_count = static_cast<int>(rows.rows()),
           .panel = panels_[panel].data(),
           .panel_norms = panel_norms_[panel].data(),
           .column_count = static_cast<int>(std::min<Index>(simd::kPanelWidth, count_ - first)),
           .out = &out(first_row, first),
           .out_stride = out.outerStride()});
    }
  });
}

}  // namespace partwise
