#include "partwise/rescorer.h"

#include <cmath>

#include "partwise/describe.h"
#include "partwise/postprocessing.h"
#include "runtime/require.h"

namespace partwise {
namespace {

using Eigen::Index;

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
  for (const auto& [view, basis, centre, term] : projections) {
    require(length_of(view) == basis.cols() && centre.size() == basis.rows(),
            "a projection does not fit its basis");
    views_.push_back(view);
    bases_.emplace_back(basis, Arithmetic::kShorts);
    centres_.conservativeResize(centres_.size() + centre.size());
    centres_.tail(centre.size()) = centre;
  }
}

Matrix Projector::operator()(const MatrixView& descriptions) const {
  Matrix out(descriptions.rows(), centres_.size());
  Index input = 0, output = 0;
  for (std::size_t i = 0; i < views_.size(); ++i) {
    const Index length = length_of(views_[i]);
    require(input + length <= descriptions.cols(), "the descriptions are too short");
    bases_[i].evaluate(descriptions.middleCols(input, length),
                       out.middleCols(output, bases_[i].count()));
    input += length;
    output += bases_[i].count();
  }
  out.rowwise() -= centres_.transpose();
  return out;
}

Rescorer::Rescorer(const KernelModel& model, const StarModel& star, int classes)
    : pre_nms_iou_(model.pre_nms_iou),
      classes_(classes),
      projector_(model.projections),
      kernel_(terms_of(model), model.support, Arithmetic::kShorts),
      outputs_(model.coefficients),
      intercepts_(model.intercepts) {
  const Index outputs = model.coefficients.rows();
  require((outputs == classes || outputs == classes + 4) && intercepts_.size() == outputs &&
              model.coefficients.cols() == model.support.rows(),
          "a kernel model's intercepts and coefficients do not fit its classes");
  description_size(star, projector_.views());
  for (const View& view : projector_.views()) {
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
  const Matrix vectors = projector_(describe(star, pyramid, projector_.views(), candidates));
  Matrix outputs = outputs_(kernel_(vectors));
  outputs.rowwise() += intercepts_.transpose();
  for (Index i = 0; i < outputs.rows(); ++i) {
    Candidate& candidate = candidates[i];
    const auto row = outputs.row(i);
    if (keep_evidence) candidate.evidence.assign(vectors.row(i).begin(), vectors.row(i).end());
    candidate.margin = row.head(classes_).maxCoeff(&candidate.label);
    if (row.size() == classes_) continue;
    const auto offsets = row.tail<4>();
    candidate.box = apply_offsets(candidate.box, {offsets[0], offsets[1], offsets[2], offsets[3]},
                                  star.model().components[candidate.component].mirrored);
  }
}

}  // namespace partwise
