#include "partwise/structure_kernel.h"

#include "partwise/runtime.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {

using Eigen::Index;

namespace {

Matrix as_panel(const MatrixView& values) {
  Matrix panel = Matrix::Zero(values.cols(), simd::kPanelWidth);
  panel.leftCols(values.rows()) = values.transpose();
  return panel;
}

}  // namespace

StructureKernel::StructureKernel(std::vector<KernelTerm> terms, const MatrixView& references,
                                 Arithmetic arithmetic)
    : terms_(std::move(terms)),
      shorts_(arithmetic == Arithmetic::kShorts),
      count_(references.rows()),
      dimensions_(references.cols()) {
  Index total = 0;
  for (const KernelTerm& term : terms_) {
    require_within("a term's size", term.size, 0, 1e9);
    require_within("gamma", term.gamma, 0, 1e30);
    require_within("a term's weight", term.weight, 0, 1e30);
    require(term.base != BaseKernel::kManhattan || !shorts_, "Manhattan distances need floats");
    total += term.size;
    words_ += shorts_ ? (term.size + 1) / 2 : term.size;
  }
  require(total == dimensions_, "the kernel's terms cover ", total, " values, but objects have ",
          dimensions_);
  constexpr Index kShare = Index{8} * simd::kPanelWidth;  // Less is not worth a thread.
  panels_.resize((count_ + simd::kPanelWidth - 1) / simd::kPanelWidth);
  parallel_for((count_ + kShare - 1) / kShare, [&](std::size_t share) {
    const Index begin = static_cast<Index>(share) * kShare, end = std::min(begin + kShare, count_);
    for (Index first = begin; first < end; first += simd::kPanelWidth) {
      const auto rows =
          references.middleRows(first, std::min<Index>(simd::kPanelWidth, end - first));
      const Prepared prepared = prepare(rows);
      panels_[first / simd::kPanelWidth] = {shorts_ ? as_panel(prepared.words) : as_panel(rows),
                                            as_panel(prepared.measures)};
    }
  });
}

StructureKernel::Prepared StructureKernel::prepare(const MatrixView& objects) const {
  const simd::Loops& loops = simd::loops();
  Prepared out = {Matrix::Zero(objects.rows(), shorts_ ? words_ : 0),
                  Matrix::Zero(objects.rows(), 2 * std::ssize(terms_))};
  float *words = out.words.data(), *measures = out.measures.data();
  for (Index row = 0; row < objects.rows(); ++row) {
    const float* values = objects.data() + row * objects.outerStride();
    for (const KernelTerm& term : terms_) {
      if (shorts_) {
        loops.round_to_shorts(values, term.size, words, measures);
        words += (term.size + 1) / 2;
      } else if (term.base >= BaseKernel::kRbf) {
        *measures = loops.half_norm(values, term.size, term.base != BaseKernel::kManhattan);
      }
      values += term.size;
      measures += 2;
    }
  }
  return out;
}

Matrix StructureKernel::operator()(const MatrixView& objects) const {
  Matrix out(objects.rows(), count_);
  evaluate(objects, out);
  return out;
}

void StructureKernel::evaluate(const MatrixView& objects, Eigen::Ref<Matrix> out) const {
  require(objects.cols() == dimensions_, "objects have ", objects.cols(),
          " values, but the references have ", dimensions_);
  // A small product is done before another thread would have woken.
  const Index block_rows = objects.size() * count_ < 4'000'000 ? objects.rows() + 1 : 96;
  std::vector<simd::GramTerm> terms;
  terms.reserve(terms_.size());
  for (const KernelTerm& term : terms_) {
    terms.push_back({shorts_ ? (term.size + 1) / 2 : term.size, static_cast<simd::Base>(term.base),
                     term.gamma, term.weight});
  }
  parallel_for((objects.rows() + block_rows - 1) / block_rows, [&](std::size_t block) {
    const Index first_row = static_cast<Index>(block) * block_rows;
    const auto rows =
        objects.middleRows(first_row, std::min(block_rows, objects.rows() - first_row));
    const Prepared prepared = prepare(rows);
    for (std::size_t panel = 0; panel < panels_.size(); ++panel) {
      const Index first = static_cast<Index>(panel) * simd::kPanelWidth;
      simd::loops().gram(
          {.terms = terms.data(),
           .term_count = static_cast<int>(terms.size()),
           .shorts = shorts_,
           .rows = shorts_ ? prepared.words.data() : rows.data(),
           .row_stride = shorts_ ? words_ : objects.outerStride(),
           .row_measures = prepared.measures.data(),
           .row_count = static_cast<int>(rows.rows()),
           .panel = panels_[panel].words.data(),
           .panel_measures = panels_[panel].measures.data(),
           .column_count = static_cast<int>(std::min<Index>(simd::kPanelWidth, count_ - first)),
           .out = &out(first_row, first),
           .out_stride = out.outerStride()});
    }
  });
}

}  // namespace partwise
