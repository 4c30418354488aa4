// Pairing boxes with labelled ones, in time and memory near linear in their number.
#pragma once

#include <span>
#include <vector>

#include "partwise/geometry.h"

namespace partwise {

struct LabelledBox {
  Box box;
  bool ignored = false;  ///< It is neither an object nor background.
  /// It holds many objects, so another box's overlap with it is a fraction of that box alone.
  bool crowd = false;
};

struct Match {
  int index = -1;  ///< Of the labelled box, or -1 for none.
  double overlap = 0;
};

/// For each of `boxes`, the labelled box that it overlaps most; the first of equals.
std::vector<Match> nearest(std::span<const Box> boxes, std::span<const LabelledBox> labelled);

/// COCO's matching. Each of `boxes`, which come best first, takes the free labelled box that it
/// overlaps most, if by `min_overlap`. Any object is preferred to any ignored box, the last of
/// equals wins, and a crowd stays free.
std::vector<Match> match(std::span<const Box> boxes, std::span<const LabelledBox> labelled,
                         double min_overlap);

}  // namespace partwise
