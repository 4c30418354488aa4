#pragma once

#include <span>
#include <vector>

#include "partwise/model.h"

namespace partwise {

struct Survivor {
  std::size_t index;
  Box box;  ///< After voting.
};

/// Greedy suppression, in time near linear in the number of boxes. Survivors come best first, and
/// the earlier of two equal scores is the better. Empty boxes never survive. Voting needs scores
/// that are not negative.
std::vector<Survivor> suppress(std::span<const Box> boxes, std::span<const float> scores,
                               const Suppression& rule);

/// An edge head may draw two boxes to one object. Neighbours that it only draws closer overlap
/// less.
inline constexpr double kSameObject = 0.7;

/// The same for boxes that come best first, by their overlap alone.
std::vector<Survivor> suppress_in_order(std::span<const Box> boxes, double overlap = kSameObject);

/// One object gets one class. Of `boxes`, which come best first, gives the indices of those that
/// overlap no better survivor of another label by more than the `limits` of both labels.
std::vector<std::size_t> suppress_rivals(std::span<const Box> boxes, std::span<const int> labels,
                                         std::span<const double> limits);

}  // namespace partwise
