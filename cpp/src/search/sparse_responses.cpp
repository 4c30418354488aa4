#include "search/sparse_responses.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "simd/loops.h"

namespace partwise {
namespace {

std::uint64_t low_bits(int count) { return (std::uint64_t{1} << count) - 1; }

/// The part of a tile that lies on the same side of the edges of `seen` as (x, y) in its top row.
Rect on_one_side(Rect tile, int x, const Rect& seen) {
  if (seen.contains(x, tile.y1)) return intersection(tile, seen);
  if (tile.y1 < seen.y1) {
    tile.y2 = std::min(tile.y2, seen.y1);
  } else if (x < seen.x1) {
    tile.x2 = std::min(tile.x2, seen.x1);
  } else {
    tile.x1 = x;
  }
  return tile;
}

void fill(const Planes& scores, const Rect& positions, float value) {
  for (int y = positions.y1; y < positions.y2; ++y) {
    std::fill_n(scores.at<float>(0, positions.x1, y), positions.width(), value);
  }
}

}  // namespace

SparseResponses::SparseResponses(const Rect& area, const Rect& described)
    : scores_(area, 1, sizeof(float)),
      described_(described),
      row_bytes_(area.width() / 8 + 8),
      request_mask_(row_bytes_ * area.height()),
      first_row_(area.height()) {}

std::uint64_t SparseResponses::requests(int x, int y) const {
  std::uint64_t word = 0;
  std::memcpy(&word, &request_mask_[y * row_bytes_ + x / 8], sizeof word);
  return word >> (x % 8);
}

void SparseResponses::set_requests(int x, int y, std::uint64_t mask, bool wanted) {
  // Whole words from a multiple of 32 columns, so that a load can follow the store before it.
  const int aligned = x & ~31;
  std::uint64_t word = requests(aligned, y);
  mask <<= x - aligned;
  word = wanted ? word | mask : word & ~mask;
  std::memcpy(&request_mask_[y * row_bytes_ + aligned / 8], &word, sizeof word);
}

void SparseResponses::enter(const Rect& positions) {
  if (positions.empty()) return;
  const Rect& area = scores_.area();
  const int first = positions.y1 - area.y1, end = positions.y2 - area.y1;
  const std::uint64_t mask = low_bits(positions.width());
  for (int y = first; y < end; ++y) set_requests(positions.x1 - area.x1, y, mask, true);
  first_row_ = std::min(first_row_, first);
  end_row_ = std::max(end_row_, end);
}

Rect SparseResponses::tile_from(int x, int y) const {
  const simd::Loops& loops = simd::loops();
  const int end = std::min(y + loops.tile_rows, end_row_);
  // Requests in the rows below may begin a little further left.
  const int reach = std::min(x, std::max(loops.lanes - 9, 0));
  std::uint64_t columns = 0;
  for (int row = y; row < end; ++row) columns |= requests(x - reach, row);
  const int skipped = std::countr_zero(columns), left = x - reach + skipped;
  const int width = static_cast<int>(std::bit_width(columns >> skipped & low_bits(loops.lanes)));
  int bottom = end;
  while ((requests(left, bottom - 1) & low_bits(width)) == 0) --bottom;
  return {left, y, left + width, bottom};
}

int SparseResponses::count_requests(const Rect& tile) const {
  int count = 0;
  for (int y = tile.y1; y < tile.y2; ++y) {
    count += std::popcount(requests(tile.x1, y) & low_bits(tile.width()));
  }
  return count;
}

void SparseResponses::respond_singly(const Correlator& filter, const FeatureMap& map,
                                     const Rect& tile) {
  const Rect& area = scores_.area();
  for (int y = tile.y1; y < tile.y2; ++y) {
    for (auto row = requests(tile.x1, y) & low_bits(tile.width()); row != 0; row &= row - 1) {
      const int x = area.x1 + tile.x1 + std::countr_zero(row);
      *scores_.at<float>(0, x, area.y1 + y) = filter.respond_at(map, x, area.y1 + y);
    }
  }
}

void SparseResponses::compute(const Correlator& filter, const FeatureMap& map) {
  enter(std::exchange(pending_, {}));
  const Rect& area = scores_.area();
  // At other positions the filter covers only padding, and so has one response.
  const Rect seen = {described_.x1 - filter.size().width + 1 - area.x1,
                     described_.y1 - filter.size().height + 1 - area.y1, described_.x2 - area.x1,
                     described_.y2 - area.y1};
  std::optional<float> to_padding;
  for (int y = first_row_; y < end_row_; ++y) {
    for (int x = 0; x < area.width(); x += 56) {
      while (const std::uint64_t row = requests(x, y) & low_bits(56)) {
        const int first = x + std::countr_zero(row);
        const Rect tile = on_one_side(tile_from(first, y), first, seen);
        const Rect positions = {tile.x1 + area.x1, tile.y1 + area.y1, tile.x2 + area.x1,
                                tile.y2 + area.y1};
        const bool padding = !seen.contains(first, y);
        if (padding && to_padding) {
          fill(scores_, positions, *to_padding);
        } else if (!padding && count_requests(tile) <= filter.few_positions(map, tile.height())) {
          respond_singly(filter, map, tile);
        } else {
          filter.respond(map, positions, scores_);
          if (padding) to_padding = *scores_.at<float>(0, positions.x1, positions.y1);
        }
        for (int done = tile.y1; done < tile.y2; ++done) {
          set_requests(tile.x1, done, low_bits(tile.width()), false);
        }
      }
    }
  }
  first_row_ = area.height();
  end_row_ = 0;
}

}  // namespace partwise
