#include "search/sparse_responses.h"

#include <bit>
#include <cstring>

#include "simd/loops.h"

namespace partwise {
namespace {

std::uint64_t low_bits(int count) { return (std::uint64_t{1} << count) - 1; }

}  // namespace

SparseResponses::SparseResponses(const Rect& area)
    : scores_(area, 1, sizeof(float)),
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

void SparseResponses::request(const Rect& positions) {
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

void SparseResponses::compute(const Correlator& filter, const FeatureMap& map) {
  const Rect& area = scores_.area();
  for (int y = first_row_; y < end_row_; ++y) {
    for (int x = 0; x < area.width(); x += 56) {
      while (const std::uint64_t row = requests(x, y) & low_bits(56)) {
        const Rect tile = tile_from(x + std::countr_zero(row), y);
        for (int done = tile.y1; done < tile.y2; ++done) {
          set_requests(tile.x1, done, low_bits(tile.width()), false);
        }
        filter.respond(map,
                       {tile.x1 + area.x1, tile.y1 + area.y1, tile.x2 + area.x1, tile.y2 + area.y1},
                       scores_);
      }
    }
  }
  first_row_ = area.height();
  end_row_ = 0;
}

}  // namespace partwise
