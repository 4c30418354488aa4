// Inner loops of image conversion and resampling.
#pragma once

#include "simd/loops.h"
#include "simd/vector.h"

namespace partwise::simd {
namespace {

template <std::ptrdiff_t Step>
void split_with_step(const std::uint8_t* __restrict pixels, int count,
                     std::uint8_t* __restrict first, std::uint8_t* __restrict second,
                     std::uint8_t* __restrict third) {
  for (std::ptrdiff_t x = 0; x < count; ++x) {
    first[x] = pixels[Step * x];
    second[x] = pixels[Step * x + 1];
    third[x] = pixels[Step * x + 2];
  }
}

void split_bytes(const std::uint8_t* pixels, int step, int count, std::uint8_t* first,
                 std::uint8_t* second, std::uint8_t* third) {
  (step == 3 ? split_with_step<3> : split_with_step<4>)(pixels, count, first, second, third);
}

void interleave(const float* in, std::ptrdiff_t plane_stride, int planes, int count, float* out) {
  for (std::ptrdiff_t x = 0; x < count; x += kLanes) {
    for (int first = 0; first < planes; first += kLanes) {
      Floats square[kLanes];
      PARTWISE_UNROLL
      for (int i = 0; i < kLanes; ++i)
        square[i] = load(in + min(first + i, planes - 1) * plane_stride + x);
      // Separating even from odd elements log2(kLanes) times transposes the square.
      PARTWISE_UNROLL
      for (int step = 1; step < kLanes; step *= 2) {
        Floats next[kLanes];
        PARTWISE_UNROLL
        for (std::ptrdiff_t i = 0; i < kLanes / 2; ++i) {
          next[i] = every<0, 2>(square[2 * i], square[2 * i + 1], Lanes{});
          next[i + kLanes / 2] = every<1, 2>(square[2 * i], square[2 * i + 1], Lanes{});
        }
        PARTWISE_UNROLL
        for (int i = 0; i < kLanes; ++i) square[i] = next[i];
      }
      PARTWISE_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        if (x + i < count) store_up_to(out + (x + i) * planes + first, square[i], planes - first);
      }
    }
  }
}

/// `Taps` is the number of taps, or 0 where it is only known at run time.
template <int Taps, typename Sample>
void blend_plane(const Sample* in, std::ptrdiff_t stride, const float* __restrict weights, int taps,
                 int count, float* __restrict out) {
  for (int x = 0; x < count; x += kLanes) {
    Floats sum{};
    for (int tap = 0; tap < (Taps > 0 ? Taps : taps); ++tap) {
      sum += load(in + tap * stride + x) * weights[tap];
    }
    store(out + x, sum);
  }
}

template <typename Sample>
void blend_planes(const PlanePointer& in, const float* weights, int taps, int count, float* out,
                  std::ptrdiff_t out_plane_stride) {
  const auto blend = taps == 2   ? blend_plane<2, Sample>
                     : taps == 3 ? blend_plane<3, Sample>
                                 : blend_plane<0, Sample>;
  for (int plane = 0; plane < in.planes; ++plane) {
    blend(static_cast<const Sample*>(in.data) + plane * in.plane_stride, in.row_stride, weights,
          taps, count, out + plane * out_plane_stride);
  }
}

void blend_rows(const PlanePointer& in, const float* weights, int taps, int count, float* out,
                std::ptrdiff_t out_plane_stride) {
  (in.bytes ? blend_planes<std::uint8_t> : blend_planes<float>)(in, weights, taps, count, out,
                                                                out_plane_stride);
}

template <int Planes>
void pick_planes(PlanePointer in, PickPlan plan, int count, float* out,
                 std::ptrdiff_t out_plane_stride) {
  const auto* rows = static_cast<const float*>(in.data);
  const float gain = plan.white / 255;
  std::ptrdiff_t step = 0;
  for (int x = 0; x < count; x += kLanes) {
    Floats sums[Planes] = {};
    for (const int end = plan.ends[x / kLanes]; step < end; ++step) {
      const Ints offsets = load(plan.offsets + step * kLanes);
      const Floats weights = load(plan.weights + step * kLanes);
      for (int plane = 0; plane < Planes; ++plane) {
        sums[plane] += pick(rows + plane * in.plane_stride + plan.bases[step], offsets) * weights;
      }
    }
    for (int plane = 0; plane < Planes; ++plane) {
      store_up_to(out + plane * out_plane_stride + x, min(sums[plane] * gain, splat(plan.white)),
                  count - x);
    }
  }
}

void pick_columns(const PlanePointer& in, const PickPlan& plan, int count, float* out,
                  std::ptrdiff_t out_plane_stride) {
  PlanePointer rest = in;
  while (rest.planes > 0) {
    const int planes = rest.planes >= 3 ? 3 : 1;
    (planes == 3 ? pick_planes<3> : pick_planes<1>)(rest, plan, count, out, out_plane_stride);
    rest.data = static_cast<const float*>(rest.data) + planes * rest.plane_stride;
    rest.planes -= planes;
    out += planes * out_plane_stride;
  }
}

void pack_words(const float* in, std::ptrdiff_t plane_stride, int count, void* out) {
  for (int x = 0; x < count; x += kLanes) {
    Ints word{};
    for (int i = 0; i < 4; ++i) word |= truncate(load(in + i * plane_stride + x) + 0.5F) << (8 * i);
    store_up_to(static_cast<float*>(out) + x, Floats(word), count - x);
  }
}

void sample_line(const PlanePointer& in, int width, int height, const Line& line, int count,
                 float* out, std::ptrdiff_t out_plane_stride) {
  const Floats last_x = to_floats(splat(width - 1)), last_y = to_floats(splat(height - 1));
  const auto stride = static_cast<std::int32_t>(in.row_stride);
  for (int i = 0; i < count; i += kLanes) {
    const Floats steps = to_floats(lane_numbers(Lanes{}) + i);
    const Floats x = min(max(line.x + steps * line.step_x, Floats{}), last_x);
    const Floats y = min(max(line.y + steps * line.step_y, Floats{}), last_y);
    const Floats right = x - to_floats(truncate(x)), down = y - to_floats(truncate(y));
    const Ints corner = truncate(y) * stride + truncate(x);
    const Ints next_column = (x < last_x) & 1, next_row = (y < last_y) & stride;
    for (int plane = 0; plane < in.planes; ++plane) {
      const float* values = static_cast<const float*>(in.data) + plane * in.plane_stride;
      const auto along = [&](Ints at) {
        const Floats left = gather(values, at);
        return left + right * (gather(values, at + next_column) - left);
      };
      const Floats upper = along(corner);
      store_up_to(out + plane * out_plane_stride + i,
                  upper + down * (along(corner + next_row) - upper), count - i);
    }
  }
}

}  // namespace
}  // namespace partwise::simd
