#include "partwise/matching.h"

#include <tuple>

#include "detection/box_index.h"

namespace partwise {
namespace {

/// Gives each box in turn the labelled box with the greatest `rank`, of those that it overlaps. A
/// rank that begins with a negative number rules one out.
template <typename Rank, typename Taken>
std::vector<Match> best_for_each(std::span<const Box> boxes, std::span<const LabelledBox> labelled,
                                 Rank rank, Taken taken) {
  std::vector<Box> others;
  std::vector<std::size_t> used;
  for (const LabelledBox& one : labelled) {
    if (is_usable(one.box)) used.push_back(others.size());
    others.push_back(one.box);
  }
  std::vector<Match> out(boxes.size());
  if (used.empty()) return out;
  BoxIndex index(others, used);
  for (const std::size_t k : used) {
    index.for_each_square(others[k], [&](auto& members) { members.push_back(k); });
  }
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const Box& box = boxes[i];
    if (!is_usable(box)) continue;
    std::tuple<int, double, int> best = {0, 0, 0};
    index.for_each_square(box, [&](const std::vector<std::size_t>& members) {
      for (const std::size_t k : members) {
        const Match one = {static_cast<int>(k),
                           labelled[k].crowd ? intersection(box, others[k]).area() / box.area()
                                             : overlap(box, others[k])};
        if (one.overlap > 0 && rank(one) > best) std::tie(best, out[i]) = std::pair(rank(one), one);
      }
    });
    if (out[i].index >= 0) taken(out[i].index);
  }
  return out;
}

}  // namespace

std::vector<Match> nearest(std::span<const Box> boxes, std::span<const LabelledBox> labelled) {
  const auto rank = [](const Match& one) { return std::tuple(0, one.overlap, -one.index); };
  return best_for_each(boxes, labelled, rank, [](int) {});
}

std::vector<Match> match(std::span<const Box> boxes, std::span<const LabelledBox> labelled,
                         double min_overlap) {
  std::vector<bool> taken(labelled.size());
  const auto rank = [&](const Match& one) {
    const bool open = !taken[one.index] && one.overlap >= min_overlap;
    return std::tuple(open ? 1 - labelled[one.index].ignored : -1, one.overlap, one.index);
  };
  return best_for_each(boxes, labelled, rank,
                       [&](int index) { taken[index] = !labelled[index].crowd; });
}

}  // namespace partwise
