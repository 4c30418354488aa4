// Inner loops of Gram matrices and of the SVM solvers.
#pragma once

#include "simd/loops.h"
#include "simd/vector.h"

namespace partwise::simd {
namespace {

constexpr int kGramRows = 6;
constexpr int kGramVectors = kRegisters / 8;

template <Base Kind>
PARTWISE_INLINE Floats base_kernel(float gamma, Floats dots, Floats half_norms) {
  if (Kind == Base::kLinear) return dots;
  if (Kind == Base::kPolynomial) return (dots * gamma + 1.0F) * (dots * gamma + 1.0F);
  const Floats nearness = min(dots - half_norms, Floats{});
  return Kind == Base::kRbf ? exp2_negative(nearness * (2 * 1.44269504F * gamma)) : nearness;
}

/// kGramRows x Vectors vectors of the matrix. A Word is a float, or two 16-bit integers.
template <typename Word, int Vectors>
class GramTile {
 public:
  PARTWISE_INLINE GramTile(const GramBlock& block, int first_row, int first_column)
      : block_(block), first_row_(first_row), first_column_(first_column) {}

  /// All terms are summed before they are stored.
  PARTWISE_INLINE void compute() {
    std::ptrdiff_t first_word = 0;
    for (int t = 0; t < block_.term_count; first_word += block_.terms[t++].words) {
      const GramTerm term = block_.terms[t];
      Vector sums[kGramRows][Vectors] = {};
      if constexpr (kShorts) {
        accumulate(first_word, term.words, sums,
                   [](Ints sum, Ints a, Ints b) { return multiply_add_shorts(sum, a, b); });
      } else if (term.base == Base::kManhattan) {
        // Multiplying, by a gamma of 1, moves the addition to the units that min leaves idle.
        accumulate(first_word, term.words, sums,
                   [&](Floats sum, Floats a, Floats b) { return sum + term.gamma * min(a, b); });
      } else {
        accumulate(first_word, term.words, sums,
                   [](Floats sum, Floats a, Floats b) { return sum + a * b; });
      }
      if (term.base == Base::kRbf) {
        add<Base::kRbf>(t, sums);
      } else if (term.base == Base::kLinear) {
        add<Base::kLinear>(t, sums);
      } else if (term.base == Base::kPolynomial) {
        add<Base::kPolynomial>(t, sums);
      } else {
        add<Base::kEuclidean>(t, sums);
      }
    }
    for (int row = 0; row < min(kGramRows, block_.row_count - first_row_); ++row) {
      float* out = block_.out + (first_row_ + row) * block_.out_stride;
      for (int v = 0, x = first_column_; v < Vectors && x < block_.column_count; ++v, x += kLanes) {
        store_up_to(out + x, totals_[row][v], block_.column_count - x);
      }
    }
  }

 private:
  using Vector = decltype(splat(Word{}));
  using Sums = Vector[kGramRows][Vectors];
  static constexpr bool kShorts = Word(0.5) == 0;

  [[nodiscard]] PARTWISE_INLINE std::ptrdiff_t row_number(int row) const {
    return min(first_row_ + row, block_.row_count - 1);
  }

  template <typename Add>
  PARTWISE_INLINE void accumulate(std::ptrdiff_t first, int count, Sums& sums, Add add) const {
    const float* rows[kGramRows];
    for (int row = 0; row < kGramRows; ++row)
      rows[row] = block_.rows + row_number(row) * block_.row_stride + first;
    const float* panel = block_.panel + first * kPanelWidth + first_column_;
    for (int word = 0; word < count; ++word, panel += kPanelWidth) {
      Vector columns[Vectors];
      PARTWISE_UNROLL
      for (std::ptrdiff_t v = 0; v < Vectors; ++v) columns[v] = load_as<Vector>(panel + v * kLanes);
      PARTWISE_UNROLL
      for (int row = 0; row < kGramRows; ++row) {
        const Vector value = splat(load_as<Word>(rows[row] + word));
        PARTWISE_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[row][v] = add(sums[row][v], value, columns[v]);
      }
    }
  }

  template <Base Kind>
  PARTWISE_INLINE void add(std::ptrdiff_t t, const Sums& sums) {
    const GramTerm term = block_.terms[t];
    const float* columns = block_.panel_measures + 2 * t * kPanelWidth + first_column_;
    PARTWISE_UNROLL
    for (int row = 0; row < kGramRows; ++row) {
      const float* own = block_.row_measures + 2 * (row_number(row) * block_.term_count + t);
      PARTWISE_UNROLL
      for (std::ptrdiff_t v = 0; v < Vectors; ++v) {
        Floats dots = to_floats(sums[row][v]);
        if (kShorts) dots *= load(columns + kPanelWidth + v * kLanes) * own[1];
        totals_[row][v] +=
            term.weight * base_kernel<Kind>(term.gamma, dots, load(columns + v * kLanes) + own[0]);
      }
    }
  }

  const GramBlock block_;
  int first_row_, first_column_;
  Floats totals_[kGramRows][Vectors] = {};
};

template <typename Word, int Vectors = kGramVectors>
void gram_of(const GramBlock& block, int column = 0) {
  for (; block.column_count - column > (Vectors - 1) * kLanes; column += Vectors * kLanes) {
    for (int row = 0; row < block.row_count; row += kGramRows) {
      GramTile<Word, Vectors>(block, row, column).compute();
    }
  }
  // A few columns, as of a projection or of the outputs, take narrower tiles.
  if constexpr (Vectors > 1) gram_of<Word, Vectors == 4 ? 3 : 1>(block, column);
}

void gram(const GramBlock& block) {
  (block.shorts ? gram_of<std::int32_t> : gram_of<float>)(block, 0);
}

float sum_of_lanes(Floats values) {
  return reduce(values, [](Floats a, Floats b) { return a + b; });
}

float half_norm(const float* values, int count, bool squared) {
  Floats sums{};
  int i = 0;
  for (; i + kLanes <= count; i += kLanes)
    sums += load(values + i) * (squared ? load(values + i) : splat(1.0F));
  float sum = sum_of_lanes(sums);
  for (; i < count; ++i) sum += values[i] * (squared ? values[i] : 1);
  return sum / 2;
}

void round_to_shorts(const float* __restrict values, int count, void* __restrict shorts,
                     float* measures) {
  const float length = 1.001F * __builtin_sqrtf(2 * half_norm(values, count, true)) + 1e-15F;
  const bool usable = length < 1e18F;  // Neither NaN nor infinite.
  const std::int32_t power_below = load_as<std::int32_t>(&length) & 0x7f800000;
  const float scale = load_as<float>(&power_below) / 16384, inverse = 1 / scale;
  std::int32_t square = 0;
  for (std::ptrdiff_t i = 0; i < (usable ? count : 0); ++i) {
    const auto multiple =
        static_cast<std::int32_t>(values[i] * inverse + __builtin_copysignf(0.5F, values[i]));
    square += multiple * multiple;
    store(static_cast<char*>(shorts) + 2 * i, static_cast<std::int16_t>(multiple));
  }
  measures[0] = static_cast<float>(square) * scale * scale / 2;
  measures[1] = scale;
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
  float sum = sum_of_lanes(sums[0] + sums[1] + sums[2] + sums[3]);
  for (; i < count; ++i) sum += static_cast<float>(bytes[i]) * weights[i];
  return sum;
}

template <typename Value>
void add_scaled(const Value* __restrict values, float factor, int count, float* __restrict sums) {
  for (int i = 0; i < count; ++i) sums[i] += factor * static_cast<float>(values[i]);
}

template <typename Value>
void add_least(const Value* __restrict values, Value limit, int count, Value* __restrict sums) {
  using Values [[gnu::vector_size(4 * kLanes)]] = Value;
  constexpr int kCount = sizeof(Values) / sizeof(Value);
  const Values limits = limit - Values{};
  for (int i = 0; i < count; i += kCount) {
    const auto own = load_as<Values>(values + i);
    store(sums + i, load_as<Values>(sums + i) + (own < limits ? own : limits));
  }
}

}  // namespace
}  // namespace partwise::simd
