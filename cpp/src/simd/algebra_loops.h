// Inner loops of Gram matrices and of the SVM solvers.
#pragma once

#include "simd/loops.h"
#include "simd/vector.h"

namespace partwise::simd {
namespace {

constexpr int kGramRows = 6;
constexpr int kGramVectors = kRegisters / 8;

PARTWISE_INLINE Floats base_kernel(const GramTerm& term, Floats dots, Floats norms) {
  if (term.base == Base::kLinear || term.base == Base::kLesser) return dots;
  if (term.base == Base::kPolynomial)
    return (dots * term.gamma + 1.0F) * (dots * term.gamma + 1.0F);
  return exp_negative(min(dots + dots - norms, Floats{}) * term.gamma);
}

/// All terms of kGramRows x kGramVectors vectors of the matrix, summed before they are stored.
void gram_tile(const GramBlock& block, int first_row, int first_column) {
  std::ptrdiff_t row_numbers[kGramRows];
  const float* rows[kGramRows];
  for (int row = 0; row < kGramRows; ++row) {
    row_numbers[row] = min(first_row + row, block.row_count - 1);
    rows[row] = block.rows + row_numbers[row] * block.row_stride;
  }
  Floats totals[kGramRows][kGramVectors] = {};
  const float* panel = block.panel + first_column;
  std::ptrdiff_t dimension = 0;
  for (std::ptrdiff_t t = 0; t < block.term_count; ++t) {
    const GramTerm term = block.terms[t];
    Floats dots[kGramRows][kGramVectors] = {};
    const auto accumulate = [&](auto add) __attribute__((always_inline)) {
      for (const auto end = dimension + term.size; dimension < end;
           ++dimension, panel += kPanelWidth) {
        Floats columns[kGramVectors];
        PARTWISE_UNROLL
        for (std::ptrdiff_t v = 0; v < kGramVectors; ++v) columns[v] = load(panel + v * kLanes);
        PARTWISE_UNROLL
        for (int row = 0; row < kGramRows; ++row) {
          const Floats value = splat(rows[row][dimension]);
          PARTWISE_UNROLL
          for (int v = 0; v < kGramVectors; ++v)
            dots[row][v] = add(dots[row][v], value, columns[v]);
        }
      }
    };
    if (term.base == Base::kLesser) {
      // Multiplying moves the addition to the multiply-add units, which min leaves idle.
      accumulate([&](Floats sum, Floats a, Floats b) { return sum + term.gamma * min(a, b); });
    } else {
      accumulate([](Floats sum, Floats a, Floats b) { return sum + a * b; });
    }
    const float* column_norms = block.panel_norms + t * kPanelWidth + first_column;
    PARTWISE_UNROLL
    for (int row = 0; row < kGramRows; ++row) {
      const float row_norm = block.row_norms[row_numbers[row] * block.term_count + t];
      PARTWISE_UNROLL
      for (std::ptrdiff_t v = 0; v < kGramVectors; ++v) {
        const Floats norms = load(column_norms + v * kLanes) + row_norm;
        totals[row][v] += term.weight * base_kernel(term, dots[row][v], norms);
      }
    }
  }
  for (int row = 0; row < min(kGramRows, block.row_count - first_row); ++row) {
    float* out = block.out + (first_row + row) * block.out_stride;
    for (int v = 0, x = first_column; v < kGramVectors && x < block.column_count;
         ++v, x += kLanes) {
      store_up_to(out + x, totals[row][v], block.column_count - x);
    }
  }
}

void gram(const GramBlock& block) {
  for (int column = 0; column < block.column_count; column += kGramVectors * kLanes) {
    for (int row = 0; row < block.row_count; row += kGramRows) gram_tile(block, row, column);
  }
}

void round_to_shorts(float* __restrict values, int count, float scale, void* __restrict shorts) {
  const float inverse = 1 / scale;
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    const auto multiple =
        static_cast<std::int32_t>(values[i] * inverse + __builtin_copysignf(0.5F, values[i]));
    values[i] = static_cast<float>(multiple) * scale;
    store(static_cast<char*>(shorts) + 2 * i, static_cast<std::int16_t>(multiple));
  }
}

void short_tile(const ShortBlock block, int first_row, int first_column) {
  const std::int32_t* rows[kGramRows];
  for (int row = 0; row < kGramRows; ++row) {
    rows[row] =
        block.rows + std::ptrdiff_t{block.pairs} * min(first_row + row, block.row_count - 1);
  }
  Ints sums[kGramRows][kGramVectors] = {};
  const std::int32_t* panel = block.panel + first_column;
  for (int pair = 0; pair < block.pairs; ++pair, panel += kPanelWidth) {
    PARTWISE_UNROLL
    for (int row = 0; row < kGramRows; ++row) {
      PARTWISE_UNROLL
      for (std::ptrdiff_t v = 0; v < kGramVectors; ++v) {
        sums[row][v] =
            multiply_add_shorts(sums[row][v], splat(rows[row][pair]), load(panel + v * kLanes));
      }
    }
  }
  PARTWISE_UNROLL
  for (int row = 0; row < kGramRows; ++row) {
    PARTWISE_UNROLL
    for (int v = 0; v < kGramVectors; ++v) {
      const int x = first_column + v * kLanes, y = first_row + row;
      if (x >= block.column_count || y >= block.row_count) continue;
      store_up_to(block.out + y * block.out_stride + x,
                  to_floats(sums[row][v]) * load(block.panel_scales + x) * block.row_scales[y],
                  block.column_count - x);
    }
  }
}

void short_products(const ShortBlock& block) {
  for (int column = 0; column < block.column_count; column += kGramVectors * kLanes) {
    for (int row = 0; row < block.row_count; row += kGramRows) short_tile(block, row, column);
  }
}

float dot_bytes(const std::uint8_t* bytes, const float* weights, int count) {
  Floats sums[4] = {};
  int i = 0;
  for (; i + 4 * kLanes + 8 <= count; i += 4 * kLanes) {
    for (std::ptrdiff_t v = 0; v < 4; ++v) {
      sums[v] += load(bytes + i + v * kLanes) * load(weights + i + v * kLanes);
    }
  }
  for (; i + kLanes + 8 <= count; i += kLanes) sums[0] += load(bytes + i) * load(weights + i);
  float sum =
      reduce(sums[0] + sums[1] + sums[2] + sums[3], [](Floats a, Floats b) { return a + b; });
  for (; i < count; ++i) sum += static_cast<float>(bytes[i]) * weights[i];
  return sum;
}

template <typename Value>
void add_scaled(const Value* __restrict values, float factor, int count, float* __restrict sums) {
  for (int i = 0; i < count; ++i) sums[i] += factor * static_cast<float>(values[i]);
}

template <typename Value>
void add_least(const Value* values, float limit, float factor, int count, float* sums) {
  constexpr int kSpare = kLanes < 8 ? 4 : 0;  // NEON loads eight bytes for four lanes.
  int i = 0;
  for (; i + kLanes + kSpare <= count; i += kLanes) {
    store(sums + i, load(sums + i) + factor * min(load(values + i), splat(limit)));
  }
  for (; i < count; ++i) {
    const auto value = static_cast<float>(values[i]);
    sums[i] += factor * (value < limit ? value : limit);
  }
}

}  // namespace
}  // namespace partwise::simd
