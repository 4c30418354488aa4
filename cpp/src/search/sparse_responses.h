#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "partwise/correlation.h"

namespace partwise {

/// A filter's responses at the few positions that someone wants, on one level.
class SparseResponses {
 public:
  /// Beyond the `described` cells, the level holds only padding.
  SparseResponses(const Rect& area, const Rect& described);

  /// `positions` lie within the area and are at most 32 wide.
  void request(const Rect& positions) {
    if (positions.y1 == pending_.y1 && positions.y2 == pending_.y2 && positions.x1 >= pending_.x1 &&
        positions.x1 <= pending_.x2 && positions.x2 - pending_.x1 <= 32) {
      pending_.x2 = std::max(pending_.x2, positions.x2);
    } else {
      enter(std::exchange(pending_, positions));
    }
  }
  /// Covers the wanted positions with as few tiles as it readily can, and forgets the requests.
  void compute(const Correlator& filter, const FeatureMap& map);

  [[nodiscard]] const Planes& scores() const { return scores_; }

 private:
  void enter(const Rect& positions);
  /// The requests of row `y` from column `x` on, at least 56 of them. Both count from the corner.
  [[nodiscard]] std::uint64_t requests(int x, int y) const;
  void set_requests(int x, int y, std::uint64_t mask, bool wanted);
  /// The tile to compute for the first request, which is at (x, y).
  [[nodiscard]] Rect tile_from(int x, int y) const;
  [[nodiscard]] int count_requests(const Rect& tile) const;
  void respond_singly(const Correlator& filter, const FeatureMap& map, const Rect& tile);

  Planes scores_;
  Rect described_;
  Rect pending_;  ///< Neighbours' requests are joined before they enter the mask.
  std::ptrdiff_t row_bytes_;
  std::vector<std::uint8_t> request_mask_;
  int first_row_, end_row_ = 0;
};

}  // namespace partwise
