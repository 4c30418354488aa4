#include "partwise/suppression.h"

#include <array>
#include <cmath>

#include "detection/box_index.h"
#include "runtime/require.h"

namespace partwise {
namespace {

/// The weighted mean of some boxes.
class Ballot {
 public:
  void add(const Box& box, double weight) {
    const std::array<double, 5> vote = {box.x1, box.y1, box.x2, box.y2, 1};
    for (std::size_t i = 0; i < vote.size(); ++i) sums_[i] += weight * vote[i];
  }

  [[nodiscard]] Box result(const Box& fallback) const {
    const auto mean = [&](std::size_t i) { return sums_[i] / sums_[4]; };
    return sums_[4] > 0 ? Box{mean(0), mean(1), mean(2), mean(3)} : fallback;
  }

 private:
  std::array<double, 5> sums_{};
};

}  // namespace

std::vector<Survivor> suppress(std::span<const Box> boxes, std::span<const float> scores,
                               const Suppression& rule) {
  require(boxes.size() == scores.size(), boxes.size(), " boxes have ", scores.size(), " scores");
  require_within("overlap", rule.overlap, 0, 1);
  require_within("cover", rule.cover, 0, 1);
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    if (is_usable(boxes[i]) && !std::isnan(scores[i])) order.push_back(i);
  }
  if (order.empty()) return {};
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return scores[i]; });

  BoxIndex index(boxes, order);
  std::vector<Survivor> kept;
  std::vector<Ballot> ballots;
  for (const std::size_t i : order) {
    const Box& box = boxes[i];
    std::pair<double, std::size_t> closest = {-1, 0};
    // A box that shares enough of this one must reach its middle.
    const double inset = std::clamp(std::min(rule.overlap, rule.cover) - 0.01, 0.0, 0.49);
    const double dx = inset * box.width(), dy = inset * box.height();
    index.for_each_square({box.x1 + dx, box.y1 + dy, box.x2 - dx, box.y2 - dy},
                          [&](const std::vector<std::size_t>& members) {
                            for (const std::size_t member : members) {
                              if (closest.first >= 0 && rule.voting >= 1) return;
                              const double shared = intersection(box, kept[member].box).area();
                              if (shared <= 0) continue;
                              const double ratio = overlap(box, kept[member].box);
                              if (ratio > rule.overlap || shared / box.area() > rule.cover) {
                                closest = std::max(closest, {ratio, member});
                              }
                            }
                          });
    if (closest.first < 0) {
      closest = {1, kept.size()};
      index.for_each_square(box, [&](auto& members) { members.push_back(kept.size()); });
      kept.push_back({i, box});
      ballots.emplace_back();
    }
    if (rule.voting < 1 && closest.first >= rule.voting)
      ballots[closest.second].add(box, scores[i]);
  }
  for (std::size_t i = 0; i < kept.size(); ++i) kept[i].box = ballots[i].result(kept[i].box);
  return kept;
}

std::vector<Survivor> suppress_in_order(std::span<const Box> boxes, double overlap) {
  return suppress(boxes, std::vector<float>(boxes.size()), {overlap});
}

std::vector<std::size_t> suppress_rivals(std::span<const Box> boxes, std::span<const int> labels,
                                         std::span<const double> limits) {
  require(boxes.size() == labels.size(), "each box needs a label");
  std::vector<std::size_t> usable, kept;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    require_within("a label", labels[i], 0, static_cast<double>(limits.size()) - 1);
    if (is_usable(boxes[i])) usable.push_back(i);
  }
  if (usable.empty()) return {};
  BoxIndex index(boxes, usable);
  for (const std::size_t i : usable) {
    const auto beats = [&](std::size_t k) {
      return labels[k] != labels[i] &&
             overlap(boxes[k], boxes[i]) > std::max(limits[labels[k]], limits[labels[i]]);
    };
    bool beaten = false;
    if (limits[labels[i]] < 1) {
      index.for_each_square(boxes[i], [&](const auto& members) {
        beaten = beaten || std::ranges::any_of(members, beats);
      });
      if (!beaten) index.for_each_square(boxes[i], [&](auto& members) { members.push_back(i); });
    }
    if (!beaten) kept.push_back(i);
  }
  return kept;
}

}  // namespace partwise
