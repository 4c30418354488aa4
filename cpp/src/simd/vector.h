// Vector types, and the few operations that need an intrinsic on each instruction set.
//
// Everything here has internal linkage, and no library template that makes code may be used beside
// it: the linker would keep one copy of it, perhaps one that an older processor cannot run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "Partwise needs x86-64 or AArch64"
#endif

namespace partwise::simd {
namespace {

#if defined(__AVX512VNNI__)
constexpr int kLanes = 16, kRegisters = 32, kPickWindow = 32;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kRegisters = 16, kPickWindow = 8;
#elif defined(__SSE2__)
constexpr int kLanes = 4, kRegisters = 16, kPickWindow = 1 << 30;
#else
constexpr int kLanes = 4, kRegisters = 32, kPickWindow = 4;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Quad = float __attribute__((vector_size(16)));
using Lanes = std::make_integer_sequence<int, kLanes>;

#define PARTWISE_INLINE inline __attribute__((always_inline))
#define PARTWISE_UNROLL _Pragma("GCC unroll 32")

template <typename Vector>
PARTWISE_INLINE Vector load_as(const void* from) {
  Vector vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <typename Vector>
PARTWISE_INLINE void store(void* to, Vector vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

PARTWISE_INLINE Floats load(const float* from) { return load_as<Floats>(from); }
PARTWISE_INLINE Ints load(const std::int32_t* from) { return load_as<Ints>(from); }
PARTWISE_INLINE Floats splat(float value) { return value - Floats{}; }
PARTWISE_INLINE Ints splat(std::int32_t value) { return value - Ints{}; }
PARTWISE_INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
PARTWISE_INLINE Floats to_floats(Floats values) { return values; }
PARTWISE_INLINE Ints truncate(Floats values) { return __builtin_convertvector(values, Ints); }
PARTWISE_INLINE Floats abs(Floats values) { return Floats(Ints(values) & 0x7fffffff); }
PARTWISE_INLINE int min(int a, int b) { return a < b ? a : b; }

template <int... Lane>
PARTWISE_INLINE Ints lane_numbers(std::integer_sequence<int, Lane...> /*lanes*/) {
  return Ints{Lane...};
}

/// Lanes First, First + Step, ... of a followed by b.
template <int First, int Step, int... Lane>
PARTWISE_INLINE Floats every(Floats a, Floats b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Step * Lane)...);
}

// For each instruction set:
//   load(bytes)            kLanes bytes as floats
//   pick(row, offsets)     row[offsets[lane]], for offsets below kPickWindow
//   multiply_add(s, u, w)  s + the dot product of each lane's four bytes; u in 0..127, w signed
//   store_part(to, v, n)   the first n lanes, n < kLanes
//   lanes_reaching(v, f)   a bit for each lane that is at least f
#if defined(__AVX512VNNI__)

PARTWISE_INLINE Floats load(const std::uint8_t* from) {
  return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(load_as<__m128i>(from)));
}
PARTWISE_INLINE Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
PARTWISE_INLINE Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
PARTWISE_INLINE Floats sqrt(Floats values) { return _mm512_sqrt_ps(values); }
PARTWISE_INLINE Floats pick(const float* row, Ints offsets) {
  return _mm512_permutex2var_ps(load(row), __m512i(offsets), load(row + kLanes));
}
PARTWISE_INLINE Ints multiply_add(Ints sums, Ints features, Ints weights) {
  // With the intrinsic, GCC 12 copies each accumulator to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(features), "v"(weights));
  return sums;
}
PARTWISE_INLINE void store_part(void* to, Floats values, int count) {
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), values);
}
PARTWISE_INLINE unsigned lanes_reaching(Floats values, Floats floor) {
  return _mm512_cmp_ps_mask(values, floor, _CMP_GE_OQ);
}

#elif defined(__AVX2__)

PARTWISE_INLINE Floats load(const std::uint8_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load_as<std::int64_t>(from))));
}
PARTWISE_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
PARTWISE_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
PARTWISE_INLINE Floats sqrt(Floats values) { return _mm256_sqrt_ps(values); }
PARTWISE_INLINE Floats pick(const float* row, Ints offsets) {
  return _mm256_permutevar8x32_ps(load(row), __m256i(offsets));
}
PARTWISE_INLINE Ints multiply_add(Ints sums, Ints features, Ints weights) {
#if defined(__AVXVNNI__)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(features), "x"(weights));
#else
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(features), __m256i(weights));
  sums += Ints(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  asm("" : "+x"(sums));  // Stops the compiler from regrouping the sums, which spills registers.
#endif
  return sums;
}
PARTWISE_INLINE void store_part(void* to, Floats values, int count) {
  _mm256_maskstore_ps(static_cast<float*>(to), __m256i(lane_numbers(Lanes{}) < count), values);
}
PARTWISE_INLINE unsigned lanes_reaching(Floats values, Floats floor) {
  return _mm256_movemask_ps(Floats(values >= floor));
}

#else

PARTWISE_INLINE void store_part(void* to, Floats values, int count) {
  __builtin_memcpy(to, &values, sizeof(float) * count);
}

#if defined(__SSE2__)

PARTWISE_INLINE Floats load(const std::uint8_t* from) {
  const __m128i bytes = _mm_cvtsi32_si128(load_as<std::int32_t>(from));
  return _mm_cvtepi32_ps(_mm_unpacklo_epi16(_mm_unpacklo_epi8(bytes, __m128i{}), __m128i{}));
}
PARTWISE_INLINE Floats min(Floats a, Floats b) { return _mm_min_ps(a, b); }
PARTWISE_INLINE Floats max(Floats a, Floats b) { return _mm_max_ps(a, b); }
PARTWISE_INLINE Floats sqrt(Floats values) { return _mm_sqrt_ps(values); }
PARTWISE_INLINE Floats pick(const float* row, Ints offsets) {
  return Floats{row[offsets[0]], row[offsets[1]], row[offsets[2]], row[offsets[3]]};
}
PARTWISE_INLINE Ints multiply_add(Ints sums, Ints features, Ints weights) {
  const auto w = __m128i(weights);
  const __m128i even =
      _mm_madd_epi16(__m128i(features & 0x00ff00ff), _mm_srai_epi16(_mm_slli_epi16(w, 8), 8));
  const __m128i odd = _mm_madd_epi16(_mm_srli_epi16(__m128i(features), 8), _mm_srai_epi16(w, 8));
  return sums + Ints(even) + Ints(odd);
}
PARTWISE_INLINE unsigned lanes_reaching(Floats values, Floats floor) {
  return _mm_movemask_ps(Floats(values >= floor));
}

#else

PARTWISE_INLINE Floats load(const std::uint8_t* from) {
  return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vld1_u8(from)))));
}
PARTWISE_INLINE Floats min(Floats a, Floats b) { return vminq_f32(a, b); }
PARTWISE_INLINE Floats max(Floats a, Floats b) { return vmaxq_f32(a, b); }
PARTWISE_INLINE Floats sqrt(Floats values) { return vsqrtq_f32(values); }
PARTWISE_INLINE Floats pick(const float* row, Ints offsets) {
  return Floats(vqtbl1q_u8(uint8x16_t(load(row)), uint8x16_t(offsets * 0x04040404 + 0x03020100)));
}
PARTWISE_INLINE Ints multiply_add(Ints sums, Ints features, Ints weights) {
  const auto f = int8x16_t(features), w = int8x16_t(weights);
#if defined(__ARM_FEATURE_DOTPROD)
  return vdotq_s32(sums, f, w);
#else
  return vpadalq_s16(sums,
                     vpaddq_s16(vmull_s8(vget_low_s8(f), vget_low_s8(w)), vmull_high_s8(f, w)));
#endif
}
PARTWISE_INLINE unsigned lanes_reaching(Floats values, Floats floor) {
  return vaddvq_s32((values >= floor) & Ints{1, 2, 4, 8});
}

#endif
#endif

PARTWISE_INLINE Floats multiply_add(Floats sums, Floats a, Floats b) { return sums + a * b; }

/// sums + the dot product of each lane's two 16-bit integers.
PARTWISE_INLINE Ints multiply_add_shorts(Ints sums, Ints a, Ints b) {
#if defined(__AVX512VNNI__)
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
  return sums;
#elif defined(__AVX2__)
  return sums + Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#elif defined(__SSE2__)
  return sums + Ints(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
  const auto x = int16x8_t(a), y = int16x8_t(b);
  return sums + vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#endif
}

PARTWISE_INLINE Floats gather(const float* values, Ints offsets) {
#if defined(__AVX512VNNI__)
  return _mm512_i32gather_ps(__m512i(offsets), values, 4);
#else
  // AVX2's instruction is slow on many processors, and QEMU 7 gets it wrong for one register.
  Floats out{};
  for (int lane = 0; lane < kLanes; ++lane) out[lane] = values[offsets[lane]];
  return out;
#endif
}

/// Stores the first `count` lanes, or all of them if there are no more.
PARTWISE_INLINE void store_up_to(void* to, Floats values, int count) {
  if (count >= kLanes) {
    store(to, values);
  } else {
    store_part(to, values, count);
  }
}

/// Combines all lanes, halving their number in each step.
template <int Half = kLanes / 2, typename Combine>
PARTWISE_INLINE float reduce(Floats values, Combine combine) {
  if constexpr (Half == 0) {
    return values[0];
  } else {
    return reduce<Half / 2>(combine(values, every<Half, 1>(values, values, Lanes{})), combine);
  }
}

PARTWISE_INLINE float greatest_lane(Floats values) {
  return reduce(values, [](Floats a, Floats b) { return max(a, b); });
}

/// 2^x for x <= 0, to a relative error of 3e-7.
PARTWISE_INLINE Floats exp2_negative(Floats x) {
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves that in the low bits.
  constexpr float kRounder = 12582912.0F;
  const Floats power = max(x, splat(-110.0F)), rounded = power + kRounder;
  const Floats r = power - (rounded - kRounder);
  const Floats series =
      1.0F +
      r * (0.693146978F +
           r * (0.240222421F + r * (0.0555073375F + r * (0.00967151305F + r * 0.00132647273F))));
  return Floats(Ints(series) + ((Ints(rounded) - 0x4b400000) * (1 << 23)));
}

}  // namespace
}  // namespace partwise::simd
