// The pyramid match kernel of Grauman and Darrell. With I_i the intersection of two sets'
// histograms at level i,
//
//   raw(y, z) = sum_i w_i (I_i - I_(i-1)) = sum over bins of gain * min(count in y, count in z)
//   K(y, z)   = mean over the trees of raw(y, z) / sqrt(raw(y, y) raw(z, z))
//
// Every point matches itself at the finest level, so raw(y, y) is the set's size times the sum of
// the gains. An empty set has 0 with every set.
#pragma once

#include <memory>
#include <span>

#include "partwise/bins.h"

namespace partwise {

using PathsView = Eigen::Ref<const Paths>;

/// An index from each occupied bin to the sets with points in it. A query touches only the bins
/// that it shares with them, where merging each pair of histograms walks all the bins of both.
class PyramidMatch {
 public:
  /// The references, as `bins` located them.
  PyramidMatch(const Bins& bins, std::span<const PathsView> references);
  ~PyramidMatch();

  /// sets x references.
  [[nodiscard]] Matrix operator()(std::span<const PathsView> sets) const;
  /// The same for the references themselves, in half the time.
  [[nodiscard]] Matrix among(std::span<const PathsView> references) const;

 private:
  class Tree;

  [[nodiscard]] Matrix rows(std::span<const PathsView> sets, bool lower_triangle) const;
  void require_paths(std::span<const PathsView> sets) const;

  std::vector<float> gains_;
  Vector inverse_roots_;  ///< Of the references' sizes.
  std::vector<std::unique_ptr<Tree>> trees_;
};

/// The pairs of points that one tree implies, as an index into each set. From the finest bins up,
/// the n-th free point of one set in a bin meets the n-th of the other.
MatrixOf<std::int64_t> implied_pairs(const PathsView& first, const PathsView& second);

}  // namespace partwise
