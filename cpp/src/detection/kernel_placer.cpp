#include <algorithm>
#include <numeric>
#include <tuple>

#include "partwise/describe.h"
#include "partwise/rescorer.h"
#include "runtime/require.h"

namespace partwise {
namespace {

using Eigen::Index;
constexpr std::size_t kPlacesTried = 12;

/// The model with only the terms that change when `part` moves.
KernelModel terms_of_part(const KernelModel& model, int part) {
  KernelModel own = {.coefficients = model.coefficients.topRows(1), .intercepts = Vector::Zero(1)};
  std::vector<Index> columns;
  Index first = 0;
  for (const Projection& projection : model.projections) {
    for (int i = 0; projection.view.part == part && i < projection.term.size; ++i) {
      columns.push_back(first + i);
    }
    if (projection.view.part == part) own.projections.push_back(projection);
    first += projection.term.size;
  }
  own.support = model.support(Eigen::all, columns);
  return own;
}

/// Alternatives x parts: each part's response less the cost of its displacement.
Matrix filter_gains(const StarSearch& star, const Pyramid& pyramid,
                    const std::vector<Candidate>& alternatives) {
  const Component& component = star.model().components[alternatives[0].component];
  const WindowFeatures features = window_features(star, pyramid, alternatives);
  Matrix gains(features.cells.rows(), std::ssize(component.parts));
  Index first = std::ssize(component.root.weights);
  for (Index i = 0; i < gains.cols(); ++i) {
    const Part& part = component.parts[i];
    const Eigen::Map<const Vector> weights(part.filter.weights.data(),
                                           std::ssize(part.filter.weights));
    const auto [ax, bx, ay, by] = part.deformation;
    const Eigen::Vector<float, 5> costs = {ax, bx, ay, by, part.scale_cost};
    const Matrix cells = features.cells.middleCols(first, weights.size()).cast<float>();
    gains.col(i) =
        cells * weights / kQuantisedOne - features.displacements.middleCols<5>(5 * i) * costs;
    first += weights.size();
  }
  return gains;
}

}  // namespace

KernelPlacer::KernelPlacer(const KernelModel& model, const StarModel& star) {
  const Rescorer checked(model, star);
  for (int part = 0; part < std::ssize(star.components[0].parts); ++part) {
    parts_.emplace_back(terms_of_part(model, part), star);
  }
}

void KernelPlacer::place(const StarSearch& star, const Pyramid& pyramid,
                         Candidate& candidate) const {
  require(candidate.parts.size() == parts_.size(), "the candidate has other parts");
  const std::vector<Candidate> alternatives = star.alternatives(candidate, pyramid.image_size());
  const Matrix gains = filter_gains(star, pyramid, alternatives);
  std::vector<Index> order(alternatives.size());
  for (Index part = 0; part < gains.cols(); ++part) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](Index i) { return gains(i, part); });
    std::vector<Candidate> tried;
    for (std::size_t i = 0; i < order.size() && tried.size() < kPlacesTried; ++i) {
      // A part that cannot make a displacement repeats its place, and so its gain.
      if (i > 0 && gains(order[i - 1], part) - gains(order[i], part) < 1e-6F) continue;
      tried.push_back(alternatives[order[i]]);
    }
    parts_[part].rescore(star, pyramid, tried, false);
    candidate.parts[part] = std::ranges::max_element(tried, {}, &Candidate::margin)->parts[part];
  }
}

}  // namespace partwise
