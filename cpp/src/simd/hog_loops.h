// Inner loops of HOG. features/hog.cpp gives the definition.
#pragma once

#include "simd/loops.h"
#include "simd/vector.h"

namespace partwise::simd {
namespace {

constexpr int kSlotSize = 4 * kVoteChunk;

// Directions 0..4, to the four decimals that the published models were trained with.
constexpr float kCosines[] = {1.0F, 0.9397F, 0.7660F, 0.5F, 0.1736F};
constexpr float kSines[] = {0.0F, 0.3420F, 0.6428F, 0.8660F, 0.9848F};

/// The slot of direction `step`, counted from the x axis within the quadrant given by two masks.
PARTWISE_INLINE Ints slot_of(Ints step, Ints left, Ints up) {
  const Ints half_turn = left ? 9 - step : step;
  const Ints turn = up ? kDirections - half_turn : half_turn;
  return (turn == kDirections ? Ints{} : turn) * kSlotSize;
}

template <typename Sample, int Planes, bool Shared>
void gradients_of(PlanePointer in, int count, GradientRow nearest, GradientRow neighbours) {
  for (int x = 0; x < count; x += kLanes) {
    Floats dx{}, dy{}, energy{};
    for (int plane = 0; plane < Planes; ++plane) {
      const Sample* centre = static_cast<const Sample*>(in.data) + plane * in.plane_stride + x;
      const Floats plane_dx = load(centre + 1) - load(centre - 1);
      const Floats plane_dy = load(centre + in.row_stride) - load(centre - in.row_stride);
      const Floats plane_energy = plane_dx * plane_dx + plane_dy * plane_dy;
      const Ints stronger = plane_energy > energy;
      dx = plane == 0 ? plane_dx : (stronger ? plane_dx : dx);
      dy = plane == 0 ? plane_dy : (stronger ? plane_dy : dy);
      energy = plane == 0 ? plane_energy : max(plane_energy, energy);
    }
    const Floats across = abs(dx), down = abs(dy);
    Ints step{};
    Floats cosine = splat(1.0F), sine{};
    for (int k = 0; k < 4; ++k) {
      const float boundary = (kCosines[k] - kCosines[k + 1]) / (kSines[k + 1] - kSines[k]);
      const Ints beyond = down > across * boundary;
      step = beyond ? splat(k + 1) : step;
      cosine = beyond ? splat(kCosines[k + 1]) : cosine;
      sine = beyond ? splat(kSines[k + 1]) : sine;
    }
    const Ints up = dy < 0.0F;
    const Ints left = (dx == 0.0F ? dy : dx) < 0.0F;  // A vertical gradient goes to 4 or 13.
    Floats magnitude = sqrt(energy);
    if constexpr (Shared) {
      const Floats t = (down * cosine - across * sine) / (across * cosine + down * sine + 1e-20F);
      const Floats angle = t * (1.0F - t * t * (1.0F / 3 - t * t * 0.2F));
      const Floats share = magnitude * abs(angle) * (9 / 3.14159265F);
      magnitude -= share;
      store(neighbours.magnitudes + x, share);
      store(neighbours.slots + x, slot_of(angle < 0.0F ? step - 1 : step + 1, left, up));
    }
    store(nearest.magnitudes + x, magnitude);
    store(nearest.slots + x, slot_of(step, left, up));
  }
}

template <typename Sample, int Planes>
void gradients_of(const PlanePointer& in, int count, const GradientRow& nearest,
                  const GradientRow* neighbours) {
  if (neighbours != nullptr) {
    gradients_of<Sample, Planes, true>(in, count, nearest, *neighbours);
  } else {
    gradients_of<Sample, Planes, false>(in, count, nearest, {});
  }
}

void gradients(const PlanePointer& in, int count, const GradientRow& nearest,
               const GradientRow* neighbours) {
  if (in.bytes && in.planes == 3) {
    gradients_of<std::uint8_t, 3>(in, count, nearest, neighbours);
  } else if (in.bytes) {
    gradients_of<std::uint8_t, 1>(in, count, nearest, neighbours);
  } else if (in.planes == 3) {
    gradients_of<float, 3>(in, count, nearest, neighbours);
  } else {
    gradients_of<float, 1>(in, count, nearest, neighbours);
  }
}

/// Adds the votes of kVoteChunk squares between cell centres. A pixel's shares for the four cells
/// around it are one addition to `corners`, and successive pixels lie in different squares, so that
/// no addition waits for the one before. `Cell` is the cell size, or 0 for any.
template <int Cell>
PARTWISE_INLINE void scatter_votes(const VoteBand& band, int first_pixel, float* corners) {
  const int cell = Cell > 0 ? Cell : band.cell;
  const float first_share = (cell % 2 == 0 ? 0.5F : 0.0F) / static_cast<float>(cell);
  for (int row = 0; row < band.row_count; ++row) {
    const float lower = band.lower_shares[row];
    const Quad vertical = {1 - lower, lower, 1 - lower, lower};
    for (int phase = 0; phase < cell; ++phase) {
      const float right = first_share + static_cast<float>(phase) / static_cast<float>(cell);
      const Quad shares = vertical * Quad{1 - right, 1 - right, right, right};
      const float* magnitudes = band.rows[row].magnitudes + first_pixel + phase;
      const std::int32_t* slots = band.rows[row].slots + first_pixel + phase;
      const auto add = [&](std::ptrdiff_t square) {
        float* sums = corners + 4 * square + slots[square * cell];
        store(sums, load_as<Quad>(sums) + shares * magnitudes[square * cell]);
      };
      const int pixels_left = band.end_pixel - first_pixel - phase;
      if (pixels_left > (kVoteChunk - 1) * cell) {
        PARTWISE_UNROLL
        for (int square = 0; square < kVoteChunk; ++square) add(square);
      } else {
        for (int square = 0; square * cell < pixels_left; ++square) add(square);
      }
    }
  }
}

template <int Cell>
void vote_with_cell(const VoteBand band) {
  alignas(64) float corners[kDirections * kSlotSize] = {};
  Floats last_upper_right[kDirections] = {}, last_lower_right[kDirections] = {};
  for (int column = 0; column < band.columns; column += kVoteChunk) {
    scatter_votes<Cell>(band, band.first_pixel + column * band.cell, corners);
    for (std::ptrdiff_t direction = 0; direction < kDirections; ++direction) {
      for (std::ptrdiff_t square = 0; square < kVoteChunk; square += kLanes) {
        float* sums = corners + direction * kSlotSize + 4 * square;
        Floats v[4];
        for (std::ptrdiff_t i = 0; i < 4; ++i) {
          v[i] = load(sums + i * kLanes);
          store(sums + i * kLanes, Floats{});
        }
        const auto split = [&](Floats first, Floats second, Floats& last_right) {
          const Floats right = every<1, 2>(first, second, Lanes{});
          const Floats cells = every<0, 2>(first, second, Lanes{}) +
                               every<kLanes - 1, 1>(last_right, right, Lanes{});
          last_right = right;
          return cells;
        };
        const std::ptrdiff_t at = direction * band.columns + column + square;
        store(band.upper + at, load(band.upper + at) + split(every<0, 2>(v[0], v[1], Lanes{}),
                                                             every<0, 2>(v[2], v[3], Lanes{}),
                                                             last_upper_right[direction]));
        store(band.lower + at,
              split(every<1, 2>(v[0], v[1], Lanes{}), every<1, 2>(v[2], v[3], Lanes{}),
                    last_lower_right[direction]));
      }
    }
  }
}

void vote(const VoteBand& band) {
  (band.cell == 4   ? vote_with_cell<4>
   : band.cell == 8 ? vote_with_cell<8>
                    : vote_with_cell<0>)(band);
}

void block_factors(const float* histograms, int stride, const float* energies_above,
                   float* energies, float* factors) {
  for (int x = 0; x < stride; x += kLanes) {
    Floats energy{};
    for (std::ptrdiff_t direction = 0; direction < 9; ++direction) {
      const float* bins = histograms + direction * stride + x;
      const Floats both = load(bins) + load(bins + std::ptrdiff_t{9} * stride);
      energy += both * both;
    }
    store(energies + x, energy);
  }
  for (int x = 0; x < stride; x += kLanes) {
    const Floats block = load(energies + x) + load(energies + x + 1) + load(energies_above + x) +
                         load(energies_above + x + 1);
    store(factors + x, 1.0F / sqrt(block + 1e-4F));
  }
}

/// Channels 32..35: brightness, red against green, yellow against blue, and contrast. The last
/// three saturate, so that faint colours count and vivid ones do not swamp the gradients.
PARTWISE_INLINE void colour_channels(const CellRow& row, int x, Floats* channels) {
  const PlanePointer& means = row.mean_colours;
  const float* first = static_cast<const float*>(means.data) + x;
  const std::ptrdiff_t next = means.planes == 3 ? means.plane_stride : 0;
  const Floats red = load(first), green = load(first + next), blue = load(first + 2 * next);
  const auto saturate = [](Floats value, float knee) { return value / (abs(value) + knee); };
  channels[0] = (red + green + green + blue) * (1.0F / 1020);
  channels[1] = 0.5F + 0.5F * saturate(red - green, 32.0F);
  channels[2] = 0.5F + 0.5F * saturate(0.5F * (red + green) - blue, 32.0F);
  channels[3] = saturate(sqrt(load(row.energies + x)), 96.0F * row.cell);
}

template <bool Quantised>
PARTWISE_INLINE void store_channels(const CellRow& row, int x, int first, int count,
                                    const Floats* channels) {
  float* out = static_cast<float*>(row.out) + x;
  PARTWISE_UNROLL
  for (int channel = 0; channel < count; channel += Quantised ? 4 : 1) {
    if constexpr (Quantised) {
      Ints word{};
      for (int i = 0; i < 4; ++i)
        word |= truncate(channels[channel + i] * 127.0F + 0.5F) << (8 * i);
      store_up_to(out + (first + channel) / 4 * row.out_plane_stride, Floats(word), row.count - x);
    } else {
      store_up_to(out + (first + channel) * row.out_plane_stride, channels[channel], row.count - x);
    }
  }
}

template <bool Quantised>
void normalise_as(const CellRow row) {
  for (int x = 0; x < row.count; x += kLanes) {
    const Floats factors[] = {load(row.factors_below + x + 1), load(row.factors_above + x + 1),
                              load(row.factors_below + x), load(row.factors_above + x)};
    Floats channels[32], textures[4] = {};
    const auto clipped_sum = [&](Floats votes, bool adds_texture) {
      Floats sum{};
      for (int block = 0; block < 4; ++block) {
        const Floats value = min(votes * factors[block], splat(0.2F));
        sum = block == 0 ? value : sum + value;
        if (adds_texture) textures[block] += value;
      }
      return 0.5F * sum;
    };
    PARTWISE_UNROLL
    for (std::ptrdiff_t direction = 0; direction < 9; ++direction) {
      const Floats forward = load(row.histograms + direction * row.stride + x);
      const Floats backward = load(row.histograms + (direction + 9) * row.stride + x);
      channels[direction] = clipped_sum(forward, true);
      channels[direction + 9] = clipped_sum(backward, true);
      channels[direction + 18] = clipped_sum(forward + backward, false);
    }
    for (int block = 0; block < 4; ++block) channels[27 + block] = 0.2357F * textures[block];
    channels[31] = Floats{};
    store_channels<Quantised>(row, x, 0, 32, channels);
    if (row.mean_colours.planes > 0) {
      colour_channels(row, x, channels);
      store_channels<Quantised>(row, x, 32, 4, channels);
    }
  }
}

void normalise(const CellRow& row) {
  (row.quantised ? normalise_as<true> : normalise_as<false>)(row);
}

}  // namespace
}  // namespace partwise::simd
