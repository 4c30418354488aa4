#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "partwise/geometry.h"

namespace partwise {

/// Whether it has an area, and coordinates that an index can take.
inline bool is_usable(const Box& box) {
  const double extent = std::abs(box.x1) + std::abs(box.y1) + std::abs(box.x2) + std::abs(box.y2);
  return box.area() > 0 && extent < 1e15;
}

/// Finds the boxes near a box, by a grid whose squares are about as large as a typical one.
class BoxIndex {
 public:
  /// Its squares are empty at first. `used` holds the indices of some boxes that are usable.
  BoxIndex(std::span<const Box> boxes, std::span<const std::size_t> used)
      : bounds_(boxes[used[0]]) {
    std::vector<double> areas;
    areas.reserve(used.size());
    for (const std::size_t i : used) {
      const Box& box = boxes[i];
      bounds_ = {std::min(bounds_.x1, box.x1), std::min(bounds_.y1, box.y1),
                 std::max(bounds_.x2, box.x2), std::max(bounds_.y2, box.y2)};
      areas.push_back(box.area());
    }
    const auto middle = areas.begin() + std::ssize(areas) / 2;
    std::ranges::nth_element(areas, middle);
    const auto count = static_cast<double>(used.size());
    side_ = std::max({std::sqrt(*middle) / 2, 2 * std::sqrt(bounds_.area() / count),
                      std::max(bounds_.width(), bounds_.height()) / count});
    const Rect all = squares(bounds_);
    columns_ = all.x2;
    members_.resize(columns_ * all.y2);
  }

  /// Calls `visit` with the list of each square that the box touches.
  template <typename Visit>
  void for_each_square(const Box& box, Visit visit) {
    const Rect touched = squares(box);
    for (int y = touched.y1; y < touched.y2; ++y) {
      for (int x = touched.x1; x < touched.x2; ++x) visit(members_[y * columns_ + x]);
    }
  }

 private:
  [[nodiscard]] Rect squares(const Box& box) const {
    const Box within = intersection(box, bounds_);
    if (!(within.x1 <= within.x2 && within.y1 <= within.y2)) return {};
    const auto square = [&](double offset) { return static_cast<int>(offset / side_); };
    return {square(within.x1 - bounds_.x1), square(within.y1 - bounds_.y1),
            square(within.x2 - bounds_.x1) + 1, square(within.y2 - bounds_.y1) + 1};
  }

  Box bounds_;
  double side_;
  std::size_t columns_;
  std::vector<std::vector<std::size_t>> members_;
};

}  // namespace partwise
