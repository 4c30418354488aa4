// The inner loop of the edge head's convolutions and of their gradients.
#pragma once

#include "simd/loops.h"
#include "simd/vector.h"

namespace partwise::simd {
namespace {

template <int Rows, int Vectors>
PARTWISE_INLINE void add_product_tile(const Product& product, std::ptrdiff_t top, int left) {
  const std::ptrdiff_t columns = product.columns, row_stride = product.row_stride;
  float* out = product.out + top * columns + left;
  Floats sums[Rows][Vectors];
  PARTWISE_UNROLL
  for (std::ptrdiff_t i = 0; i < std::ptrdiff_t{Rows} * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] = load(out + i / Vectors * columns + i % Vectors * kLanes);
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
PARTWISE_INLINE void add_product_columns(const Product& product, int left) {
  int top = 0;
  for (; top + 6 <= product.rows; top += 6) add_product_tile<6, Vectors>(product, top, left);
  for (; top + 2 <= product.rows; top += 2) add_product_tile<2, Vectors>(product, top, left);
  if (top < product.rows) add_product_tile<1, Vectors>(product, top, left);
}

void add_product(const Product& product) {
  int left = 0;
  for (; left + 2 * kLanes <= product.columns; left += 2 * kLanes) {
    add_product_columns<2>(product, left);
  }
  if (left < product.columns) add_product_columns<1>(product, left);
}

}  // namespace
}  // namespace partwise::simd
