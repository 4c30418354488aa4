// Inner loops of the filter search.
//
// Correlation runs along positions, not along filters, so that one filter at a few positions (a
// part near a promising root) is as efficient as many filters everywhere. A tile is one vector wide
// and several rows tall; each loaded feature vector serves every filter row that reaches it. For a
// position without neighbours, a vector runs along the filter's row instead.
#pragma once

#include "simd/loops.h"
#include "simd/vector.h"

namespace partwise::simd {
namespace {

constexpr int kTileRows = kRegisters == 32 ? kMaxTileRows : 9;
constexpr int kMaxDepth = kRegisters == 32 ? 8 : 3;

/// Adds `Depth` rows of the filter to the sums of `Rows` rows of positions.
template <int Rows, int Depth, typename Word, typename Vector>
PARTWISE_INLINE void add_filter_rows(const Word* features, const PlanePointer& layout,
                                     const Word* weights, const PackedFilter& filter, int depth,
                                     Vector* sums) {
  if constexpr (Depth > 1) {
    if (depth < Depth) {
      add_filter_rows<Rows, Depth - 1>(features, layout, weights, filter, depth, sums);
      return;
    }
  }
  const std::ptrdiff_t stride = layout.row_stride;
  for (int plane = 0; plane < filter.planes; ++plane, features += layout.plane_stride) {
    for (int column = 0; column < filter.columns; ++column, weights += filter.rows) {
      Vector taps[Depth];
      PARTWISE_UNROLL
      for (int tap = 0; tap < Depth; ++tap) taps[tap] = splat(weights[tap]);
      const Word* at = features + column;
      PARTWISE_UNROLL
      for (int row = 0; row < Rows + Depth - 1; ++row, at += stride) {
        asm("" : "+r"(at));  // One running pointer; the compiler would keep one for each row.
        const Vector values = load(at);
        PARTWISE_UNROLL
        for (int tap = 0; tap < Depth; ++tap) {
          if (row >= tap && row - tap < Rows) {
            sums[row - tap] = multiply_add(sums[row - tap], values, taps[tap]);
          }
        }
      }
    }
  }
}

template <int Rows, typename Word>
void correlate_tile(const PlanePointer features, const PackedFilter filter, int rows, int columns,
                    float* out, std::ptrdiff_t out_stride) {
  decltype(splat(Word{})) sums[Rows] = {};
  int passes = (filter.rows + kMaxDepth - 1) / kMaxDepth;
  for (int row = 0; row < filter.rows; --passes) {
    const int depth = (filter.rows - row) / passes;
    add_filter_rows<Rows, kMaxDepth>(
        static_cast<const Word*>(features.data) + row * features.row_stride, features,
        static_cast<const Word*>(filter.weights) + row, filter, depth, sums);
    row += depth;
  }
  PARTWISE_UNROLL
  for (int row = 0; row < Rows; ++row) {
    if (row < rows)
      store_up_to(out + row * out_stride, to_floats(sums[row]) * filter.scale, columns);
  }
}

template <typename Word>
auto tile_for(int rows) {
  if (rows <= 5) return correlate_tile<5, Word>;
  if (rows <= 7) return correlate_tile<7, Word>;
  return rows <= 9 ? correlate_tile<9, Word> : correlate_tile<kTileRows, Word>;
}

void correlate(const PlanePointer& features, const PackedFilter& filter, int rows, int columns,
               float* out, std::ptrdiff_t out_stride) {
  (filter.quantised ? tile_for<std::int32_t>(rows) : tile_for<float>(rows))(
      features, filter, rows, columns, out, out_stride);
}

float correlate_once(const PlanePointer& features, const PackedFilter& filter) {
  const std::ptrdiff_t vectors = (filter.columns + kMaxLanes - 1) / kMaxLanes,
                       padded = vectors * kMaxLanes, plane_size = padded * filter.rows,
                       stride = features.plane_stride;
  Ints sums[4] = {};
  for (int column = 0; column < filter.columns; column += kLanes) {
    for (int row = 0; row < filter.rows; ++row) {
      const auto* cells =
          static_cast<const std::int32_t*>(features.data) + row * features.row_stride + column;
      const auto* weights =
          static_cast<const std::int32_t*>(filter.weights) + row * padded + column;
      int left = filter.planes;
      for (; left >= 4; left -= 4) {
        PARTWISE_UNROLL
        for (Ints& sum : sums) {
          sum = multiply_add(sum, load(cells), load(weights));
          cells += stride, weights += plane_size;
        }
      }
      for (; left > 0; --left, cells += stride, weights += plane_size) {
        sums[0] = multiply_add(sums[0], load(cells), load(weights));
      }
    }
  }
  const Ints lanes = sums[0] + sums[1] + sums[2] + sums[3];
  std::int32_t total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total += lanes[lane];
  return static_cast<float>(total) * filter.scale;
}

void reduce_cells(const PlanePointer& cells, int count, const std::int32_t* weights,
                  const std::int32_t* offsets, std::int32_t* out, std::ptrdiff_t out_plane_stride) {
  const std::ptrdiff_t planes = cells.planes;
  for (int x = 0; x < count; x += kLanes) {
    Ints sums[8];
    PARTWISE_UNROLL
    for (int channel = 0; channel < 8; ++channel) sums[channel] = splat(offsets[channel]);
    for (std::ptrdiff_t plane = 0; plane < planes; ++plane) {
      const Ints words =
          load(static_cast<const std::int32_t*>(cells.data) + plane * cells.plane_stride + x);
      PARTWISE_UNROLL
      for (int channel = 0; channel < 8; ++channel) {
        sums[channel] =
            multiply_add(sums[channel], words, splat(weights[channel * planes + plane]));
      }
    }
    Ints words[2] = {};
    PARTWISE_UNROLL
    for (int channel = 0; channel < 8; ++channel) {
      const Ints value = sums[channel] > 0 ? sums[channel] >> 6 : Ints{};
      words[channel / 4] |= (value < 127 ? value : splat(127)) << (8 * (channel % 4));
    }
    store_up_to(out + x, Floats(words[0]), count - x);
    store_up_to(out + out_plane_stride + x, Floats(words[1]), count - x);
  }
}

int best_cell(const float* scores, std::ptrdiff_t stride, const float* row_costs, int rows,
              const float* column_costs, int columns) {
  // The position rides in the low byte of each value, so that a plain maximum finds both.
  const Floats lowest = splat(-3e38F);
  Floats best = lowest;
  for (int column = 0; column < columns; column += kLanes) {
    const Ints numbers = lane_numbers(Lanes{}) + column;
    const Floats costs = load(column_costs + column);
    Floats best_here = lowest;
    for (int row = 0; row < rows; ++row) {
      const Floats values = load(scores + row * stride + column) - costs - row_costs[row];
      best_here = max(best_here, Floats((Ints(values) & ~0xff) | (numbers + 16 * row)));
    }
    best = numbers < columns ? max(best, best_here) : best;
  }
  const float value = greatest_lane(best);
  return load_as<std::int32_t>(&value) & 0xff;
}

float greatest(const float* values, std::ptrdiff_t stride, int rows, int columns) {
  Floats best = splat(-__builtin_inff());
  for (int column = 0; column < columns; column += kLanes) {
    Floats best_here = best;
    for (int row = 0; row < rows; ++row)
      best_here = max(best_here, load(values + row * stride + column));
    best = lane_numbers(Lanes{}) + column < columns ? best_here : best;
  }
  return greatest_lane(best);
}

int best_difference(const float* values, const float* costs, int count) {
  Floats best = splat(-__builtin_inff()), places{};
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Floats differences = load(values + i) - load(costs + i);
    places = differences > best ? splat(static_cast<float>(i)) : places;
    best = max(differences, best);
  }
  float value = greatest_lane(best);
  places += to_floats(lane_numbers(Lanes{}));
  auto place = static_cast<int>(-greatest_lane(best == value ? -places : splat(-1e9F)));
  for (; i < count; ++i) {
    if (values[i] - costs[i] > value) {
      value = values[i] - costs[i];
      place = i;
    }
  }
  return place;
}

int select_above(const float* values, int count, float floor, std::int32_t* indices) {
  int found = 0;
  for (int x = 0; x < count; x += kLanes) {
    unsigned lanes = lanes_reaching(load(values + x), splat(floor));
    lanes &= (1U << min(count - x, kLanes)) - 1;
    for (; lanes != 0; lanes &= lanes - 1) indices[found++] = x + __builtin_ctz(lanes);
  }
  return found;
}

}  // namespace
}  // namespace partwise::simd
