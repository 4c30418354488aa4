// The inner loops of the edge head's convolutions and of their gradients.
#pragma once

#include "simd/loops.h"
#include "simd/vector.h"

namespace partwise::simd {
namespace {

template <int Rows, int Vectors>
PARTWISE_INLINE void multiply_tile(const Product& product, std::ptrdiff_t top, int left) {
  const std::ptrdiff_t columns = product.columns, row_stride = product.row_stride;
  float* out = product.out + top * columns + left;
  Floats sums[Rows][Vectors] = {};
  if (product.adds) {
    PARTWISE_UNROLL
    for (std::ptrdiff_t i = 0; i < std::ptrdiff_t{Rows} * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = load(out + i / Vectors * columns + i % Vectors * kLanes);
    }
  }
  for (int run = 0; run < product.runs; ++run) {
    const float* values = product.left + product.starts[run] + top * row_stride;
    const float* weights = product.right + run * product.run_stride + left;
    for (int i = 0; i < product.run_length; ++i, values += product.step, weights += columns) {
      Floats factors[Vectors];
      PARTWISE_UNROLL
      for (std::ptrdiff_t v = 0; v < Vectors; ++v) factors[v] = load(weights + v * kLanes);
      PARTWISE_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const Floats value = splat(values[row * row_stride]);
        PARTWISE_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[row][v] += value * factors[v];
      }
    }
  }
  PARTWISE_UNROLL
  for (std::ptrdiff_t i = 0; i < std::ptrdiff_t{Rows} * Vectors; ++i) {
    store(out + i / Vectors * columns + i % Vectors * kLanes, sums[i / Vectors][i % Vectors]);
  }
}

template <int Vectors>
PARTWISE_INLINE void multiply_columns(const Product& product, int left) {
  int top = 0;
  // Two rows alone would wait for their sums, so eight go as four and four.
  for (; top + 6 <= product.rows && top + 8 != product.rows; top += 6) {
    multiply_tile<6, Vectors>(product, top, left);
  }
  for (; top + 4 <= product.rows; top += 4) multiply_tile<4, Vectors>(product, top, left);
  for (; top < product.rows; ++top) multiply_tile<1, Vectors>(product, top, left);
}

void multiply(const Product& product) {
  int left = 0;
  for (; left + 2 * kLanes <= product.columns; left += 2 * kLanes) {
    multiply_columns<2>(product, left);
  }
  if (left < product.columns) multiply_columns<1>(product, left);
}

/// For each kind of TileTransform: Toom and Cook's, at the points 0, 1, -1, 2 and infinity.
constexpr float kWinograd[3][5][5] = {
    {{2, -1, -2, 1, 0}, {0, -2, -1, 1, 0}, {0, 2, -3, 1, 0}, {0, -1, 0, 1, 0}, {0, 2, -1, -2, 1}},
    {{1, 0, 0}, {1, 1, 1}, {1, -1, 1}, {1, 2, 4}, {0, 0, 1}},
    {{0.5F, 0, 0},
     {-0.5F, -0.5F, -0.5F},
     {-1 / 6.0F, 1 / 6.0F, -1 / 6.0F},
     {1 / 6.0F, 1 / 3.0F, 2 / 3.0F},
     {0, 0, 1}}};

/// Once it is unrolled, factors of 0 and 1 cost no product.
template <int Kind, bool Back, int Count>
PARTWISE_INLINE Floats transformed(const Floats (&line)[Count], std::ptrdiff_t index) {
  Floats sum = -Floats{};
  PARTWISE_UNROLL
  for (int i = 0; i < Count; ++i) {
    const float factor = Back ? kWinograd[Kind][i][index] : kWinograd[Kind][index][i];
    if (factor != 0) sum += factor * line[i];
  }
  return sum;
}

template <int Kind, bool Back>
void transform_both_ways(const TileTransform tile) {
  constexpr int kSide = Kind == TileTransform::kInputs ? 5 : 3;
  constexpr int kFrom = Back ? 5 : kSide, kTo = Back ? kSide : 5;
  const auto place = [&](bool in_square, std::ptrdiff_t x, std::ptrdiff_t y) {
    return in_square ? x * tile.across + y * tile.down : (x + 5 * y) * tile.step;
  };
  for (std::ptrdiff_t channel = 0; channel < tile.channels; channel += kLanes) {
    Floats columns[kTo][kFrom];
    PARTWISE_UNROLL
    for (int y = 0; y < kFrom; ++y) {
      Floats row[kFrom];
      PARTWISE_UNROLL
      for (int x = 0; x < kFrom; ++x) row[x] = load(tile.from + channel + place(!Back, x, y));
      PARTWISE_UNROLL
      for (int x = 0; x < kTo; ++x) columns[x][y] = transformed<Kind, Back>(row, x);
    }
    PARTWISE_UNROLL
    for (int i = 0; i < kTo * kTo; ++i) {
      float* to = tile.to + channel + place(Back, i / kTo, i % kTo);
      const Floats value = transformed<Kind, Back>(columns[i / kTo], i % kTo);
      store(to, Back ? load(to) + value : value);
    }
  }
}

void transform_tile(const TileTransform& tile) {
  using Transform = void (*)(TileTransform);
  static constexpr Transform kByKind[3][2] = {
      {transform_both_ways<0, false>, transform_both_ways<0, true>},
      {transform_both_ways<1, false>, transform_both_ways<1, true>},
      {transform_both_ways<2, false>, transform_both_ways<2, true>}};
  kByKind[tile.kind][tile.back ? 1 : 0](tile);
}

}  // namespace
}  // namespace partwise::simd
