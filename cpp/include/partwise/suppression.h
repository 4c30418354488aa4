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

/// One object gets one class. Of `boxes`, which come best first, gives the indices of those that
/// overlap no better survivor of another label by more than the `limits` of both labels.
std::vector<std::size_t> suppress_rivals(std::span<const Box> boxes, std::span<const int> labels,
                                         std::span<const double> limits);

}  // namespace partwise
