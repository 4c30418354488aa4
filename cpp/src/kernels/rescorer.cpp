#include "partwise/rescorer.h"

#include <cmath>

#include "partwise/describe.h"
#include "runtime/require.h"

namespace partwise {
namespace {

std::vector<KernelTerm> terms_of(const KernelModel& model) {
  std::vector<KernelTerm> terms;
  for (const Projection& projection : model.projections) {
    require(projection.term.size == projection.basis.rows(), "a term does not fit its basis");
    terms.push_back(projection.term);
  }
  return terms;
}

}  // namespace

Projector::Projector(const std::vector<Projection>& projections) {
  for (const Projection& projection : projections) {
    require(projection.first >= 0 && projection.centre.size() == projection.basis.rows(),
            "a projection does not fit its basis");
    stretches_.push_back({projection.first, projection.basis.cols(),
                          StructureKernel(projection.basis, Arithmetic::kShorts),
                          projection.centre});
    size_ += projection.basis.rows();
  }
}

Matrix Projector::operator()(const MatrixView& descriptions) const {
  Matrix out(descriptions.rows(), size_);
  Eigen::Index column = 0;
  for (const Stretch& stretch : stretches_) {
    require(stretch.first + stretch.size <= descriptions.cols(),
            "a projection reads past the end of the description");
    auto block = out.middleCols(column, stretch.centre.size());
    stretch.product.evaluate(descriptions.middleCols(stretch.first, stretch.size), block);
    block.rowwise() -= stretch.centre.transpose();
    column += stretch.centre.size();
  }
  return out;
}

Rescorer::Rescorer(const KernelModel& model, const StarModel& star)
    : thinning_(model.thinning),
      views_(model.views),
      projector_(model.projections),
      kernel_(terms_of(model), model.support, Arithmetic::kShorts),
      outputs_(model.coefficients),
      intercepts_(model.intercepts) {
  require(model.coefficients.rows() == 5 && intercepts_.size() == 5 &&
              model.coefficients.cols() == model.support.rows(),
          "a kernel model needs 5 coefficients for each support vector, and 5 intercepts");
  description_size(star, views_);
  for (const View& view : views_) {
    for (const Component& component : star.components) {
      const Box& window = component.window;
      const Size root = component.root.size;
      const double outside =
          std::max({0.0, -window.x1, -window.y1, window.x2 - root.width, window.y2 - root.height});
      context_ = std::max(context_,
                          2 + static_cast<int>(outside + std::max(window.width(), window.height()) *
                                                             std::max(view.zoom - 1, 0.0F) / 2));
    }
  }
}

void Rescorer::rescore(const StarSearch& star, const Pyramid& pyramid,
                       std::span<Candidate> candidates, bool keep_evidence) const {
  const Matrix vectors = projector_(describe(star, pyramid, views_, candidates));
  Matrix outputs = outputs_(kernel_(vectors));
  outputs.rowwise() += intercepts_.transpose();
  for (Eigen::Index row = 0; row < outputs.rows(); ++row) {
    Candidate& candidate = candidates[row];
    if (keep_evidence) candidate.evidence.assign(vectors.row(row).begin(), vectors.row(row).end());
    candidate.margin = outputs(row, 0);
    candidate.box = moved(candidate.box, &outputs(row, 1),
                          star.model().components[candidate.component].mirrored);
  }
}

Box moved(const Box& box, const float* moves, bool flip) {
  const float left = flip ? -moves[2] : moves[0], right = flip ? -moves[0] : moves[2];
  return {box.x1 + left * box.width(), box.y1 + moves[1] * box.height(),
          box.x2 + right * box.width(), box.y2 + moves[3] * box.height()};
}

}  // namespace partwise
