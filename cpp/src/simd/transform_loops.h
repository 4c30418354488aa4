// Inner loops of the distance transform. search/distance_transform.cpp says which is used when.
#pragma once

#include "simd/loops.h"
#include "simd/vector.h"

namespace partwise::simd {
namespace {

constexpr float kNoScore = -__builtin_inff();

bool transform_near(const float* centre, std::ptrdiff_t step, const float* limits,
                    const NearCosts& costs, float* best, std::int32_t* displacements) {
  constexpr std::ptrdiff_t kVectors = 4;
  for (std::ptrdiff_t x = 0; x < kNearBlock; x += kVectors * kLanes) {
    Floats values[kVectors];
    Ints chosen[kVectors] = {};
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) values[v] = load(centre + x + v * kLanes);
    const auto consider = [&](int displacement, float cost) __attribute__((always_inline)) {
      PARTWISE_UNROLL
      for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
        const Floats there = load(centre + displacement * step + x + v * kLanes) - cost;
        chosen[v] = there > values[v] ? splat(displacement) : chosen[v];
        values[v] = max(there, values[v]);
      }
    };
    for (int length = 1;; length += 2) {
      unsigned settled = ~0U;
      for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
        settled &= lanes_reaching(values[v], load(limits + x + v * kLanes) - costs.least[length]);
      }
      if (settled == (1U << kLanes) - 1) break;
      if (length > kNearReach) return false;
      consider(-length, costs.backward[length]);
      consider(length, costs.forward[length]);
      consider(-length - 1, costs.backward[length + 1]);
      consider(length + 1, costs.forward[length + 1]);
    }
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      store(best + x + v * kLanes, values[v]);
      store(displacements + x + v * kLanes, chosen[v]);
    }
  }
  return true;
}

/// The best score so far in each lane, and where it lies.
struct Leader {
  Floats score = splat(kNoScore), place;

  PARTWISE_INLINE void consider(Floats other, Floats there) {
    place = other > score ? there : place;
    score = max(other, score);
  }
};

/// Anchors or places from `first` to `last`.
struct Span {
  int first, last;

  [[nodiscard]] int size() const { return last - first + 1; }
  /// The place for an anchor that reaches no score. It cuts off none that other anchors reach.
  [[nodiscard]] int nearest(int anchor) const { return anchor < first ? first : min(anchor, last); }
};

/// Few places for many anchors: one anchor in each lane.
void try_all_places(const FarLines& line, Span anchors, Span places) {
  const Floats numbers = to_floats(lane_numbers(Lanes{}));
  for (int anchor = anchors.first; anchor <= anchors.last; anchor += kLanes) {
    Leader best = {.place = splat(static_cast<float>(places.first))};
    for (int place = places.first; place <= places.last; ++place) {
      best.consider(line.scores[place] - load(line.costs + anchor - place),
                    splat(static_cast<float>(place)));
    }
    const Floats displacements = best.place - numbers - static_cast<float>(anchor);
    store_up_to(line.best + anchor, best.score, anchors.last + 1 - anchor);
    store_up_to(line.displacements + anchor, Floats(truncate(displacements)),
                anchors.last + 1 - anchor);
  }
}

/// Many places for one anchor: one place in each lane.
int best_place(const FarLines& line, int anchor, Span places) {
  const Floats numbers = to_floats(lane_numbers(Lanes{}));
  const auto last = static_cast<float>(places.last);
  Leader best = {.place = splat(static_cast<float>(places.nearest(anchor)))};
  for (int place = places.first; place <= places.last; place += kLanes) {
    const Floats there = numbers + static_cast<float>(place);
    const Floats gains = load(line.scores + place) - load(line.reversed_costs + place - anchor);
    best.consider(there <= last ? gains : splat(kNoScore), there);
  }
  const float score = greatest_lane(best.score);
  const auto place = static_cast<int>(greatest_lane(best.score == score ? best.place : Floats{}));
  line.best[anchor] = score;
  line.displacements[anchor] = place - anchor;
  return place;
}

void divide_line(const FarLines& line, Span anchors, Span places) {
  while (places.size() > 2 && (anchors.size() > 2 * kLanes || places.size() > 4 * kLanes)) {
    if (anchors.size() == 0) return;
    const int middle = (anchors.first + anchors.last) / 2;
    const int place = best_place(line, middle, places);
    divide_line(line, {anchors.first, middle - 1}, {places.first, place});
    anchors.first = middle + 1;
    places.first = place;
  }
  try_all_places(line, anchors, places);
}

void transform_line(const FarLines& line) {
  divide_line(line, {0, line.length - 1}, {0, line.length - 1});
}

/// One anchor of each line of a strip, with one line in each lane. Gives the span of their places.
template <bool SpanWanted>
PARTWISE_INLINE Span best_places(const FarLines& strip, int anchor, Span places) {
  constexpr std::ptrdiff_t kVectors = kStripLines / kLanes;
  Leader best[kVectors];
  for (Leader& one : best) one.place = splat(static_cast<float>(places.nearest(anchor)));
  Floats there = splat(static_cast<float>(places.first));
  for (std::ptrdiff_t place = places.first; place <= places.last; ++place, there += 1.0F) {
    const float cost = strip.reversed_costs[place - anchor];
    PARTWISE_UNROLL
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      best[v].consider(load(strip.scores + place * kStripLines + v * kLanes) - cost, there);
    }
  }
  Floats least = best[0].place, most = least;
  PARTWISE_UNROLL
  for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
    const std::ptrdiff_t at = std::ptrdiff_t{anchor} * kNearBlock + v * kLanes;
    store(strip.best + at, best[v].score);
    store(strip.displacements + at, truncate(best[v].place) - anchor);
    least = min(least, best[v].place);
    most = max(most, best[v].place);
  }
  if constexpr (!SpanWanted) return places;
  return {static_cast<int>(-greatest_lane(-least)), static_cast<int>(greatest_lane(most))};
}

/// `budget` counts the places that may still be tried.
void divide_strip(const FarLines& strip, Span anchors, Span places, std::int64_t& budget) {
  while (places.size() > 4 && anchors.size() > 2) {
    budget -= places.size();
    if (budget < 0) return;
    const int middle = (anchors.first + anchors.last) / 2;
    const Span found = best_places<true>(strip, middle, places);
    divide_strip(strip, {anchors.first, middle - 1}, {places.first, found.last}, budget);
    anchors.first = middle + 1;
    places.first = found.first;
  }
  budget -= std::int64_t{anchors.size()} * places.size();
  if (budget < 0) return;
  for (int anchor = anchors.first; anchor <= anchors.last; ++anchor) {
    best_places<false>(strip, anchor, places);
  }
}

bool transform_strip(const FarLines& strip) {
  std::int64_t budget = std::int64_t{strip.length} * 128;
  divide_strip(strip, {0, strip.length - 1}, {0, strip.length - 1}, budget);
  return budget >= 0;
}

}  // namespace
}  // namespace partwise::simd
