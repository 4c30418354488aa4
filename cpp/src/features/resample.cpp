#include "features/resample.h"

#include <cmath>
#include <limits>

#include "features/plane_pointer.h"

namespace partwise {
namespace {

/// Packs the taps of each vector of outputs into steps that read one window of the input.
class ColumnPlan {
 public:
  ColumnPlan(const Taps& taps, int outputs, const simd::Loops& loops) {
    for (int first = 0; first < outputs; first += loops.lanes) {
      const int lanes = std::min(loops.lanes, outputs - first);
      int taken[simd::kMaxLanes] = {};
      while (add_step(taps, first, lanes, taken, loops)) {
      }
      ends_.push_back(static_cast<int>(bases_.size()));
    }
  }

  [[nodiscard]] simd::PickPlan view(float white) const {
    return {ends_.data(), bases_.data(), offsets_.data(), weights_.data(), white};
  }

 private:
  bool add_step(const Taps& taps, int first, int lanes, int* taken, const simd::Loops& loops) {
    constexpr int kNone = std::numeric_limits<int>::max();
    int next[simd::kMaxLanes];
    int base = kNone;
    for (int lane = 0; lane < lanes; ++lane) {
      const bool done = taken[lane] == taps.count(first + lane);
      next[lane] = done ? kNone : taps.first_input(first + lane) + taken[lane];
      base = std::min(base, next[lane]);
    }
    if (base == kNone) return false;
    const std::size_t at = offsets_.size();
    bases_.push_back(base - taps.input_begin());
    offsets_.resize(at + loops.lanes);
    weights_.resize(at + loops.lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      if (next[lane] - base >= loops.pick_window) continue;
      offsets_[at + lane] = next[lane] - base;
      weights_[at + lane] = taps.weights(first + lane)[taken[lane]++];
    }
    return true;
  }

  std::vector<std::int32_t> ends_, bases_, offsets_;
  std::vector<float> weights_;
};

int round_down(double value) {
  const int whole = static_cast<int>(value);
  return whole - static_cast<int>(value < whole);
}

}  // namespace

Taps::Taps(double origin, double step, int first, int end, int low, int high) {
  constexpr double kSliver = 1e-6;
  const double width = std::max(step, 1.0), inverse_width = 1 / width;
  first_inputs_.reserve(end - first);
  starts_.reserve(end - first + 1);
  weights_.reserve(
      static_cast<std::size_t>((end - first) * (std::min<double>(width, high - low) + 2)));
  starts_.push_back(0);
  for (int output = first; output < end; ++output) {
    const double from = origin + step * (output + 0.5) - width / 2, to = from + width;
    const int first_input = std::clamp(round_down(from + kSliver), low, high - 1);
    const int last_input = std::clamp(round_down(to - kSliver), low, high - 1);
    for (int input = first_input; input <= last_input; ++input) {
      const double covered = (input == last_input ? to : input + 1) -  //
                             (input == first_input ? from : input);
      weights_.push_back(static_cast<float>(covered * inverse_width));
    }
    first_inputs_.push_back(first_input);
    starts_.push_back(static_cast<int>(weights_.size()));
  }
}

Rect source_of(const Rect& area, Size from, Size to) {
  if (area.empty()) return {};
  const double x = static_cast<double>(from.width) / to.width;
  const double y = static_cast<double>(from.height) / to.height;
  const Rect covered = {round_down(area.x1 * x), round_down(area.y1 * y), round_down(area.x2 * x),
                        round_down(area.y2 * y)};
  return intersection(covered.grown(2, 2), Rect::of(from));
}

void resample(const Pixels& image, const Taps& columns, const Taps& rows, int first_row,
              const Planes& out, float white) {
  const Rect& area = out.area();
  const simd::Loops& loops = simd::loops();
  const ColumnPlan plan(columns, area.width(), loops);
  const int span = columns.input_end() - columns.input_begin();
  // Two rows in turn: unaligned loads of a row that was only just stored would stall.
  const Planes blended({0, 0, whole_vectors(span), 2}, out.count(), sizeof(float));
  const int row_count = rows.outputs();
  for (int row = 0; row <= row_count; ++row) {
    if (row < row_count) {
      loops.blend_rows(pointer_to(image.planes, columns.input_begin(), rows.first_input(row)),
                       rows.weights(row), rows.count(row), span, blended.at<float>(0, 0, row % 2),
                       blended.plane_stride());
    }
    if (row > 0) {
      loops.pick_columns(pointer_to(blended, 0, (row - 1) % 2), plan.view(white), area.width(),
                         out.at<float>(0, area.x1, first_row + row - 1), out.plane_stride());
    }
  }
}

void resize_rows(const Pixels& image, int first_row, int end_row, const Pixels& out, float white) {
  const Rect& area = out.planes.area();
  if (area.empty() || end_row <= first_row) return;
  const Box whole = image.size.box();
  const Rect& held = image.planes.area();
  resample(image, Taps(0, whole.x2 / out.size.width, area.x1, area.x2, held.x1, held.x2),
           Taps(0, whole.y2 / out.size.height, first_row, end_row, held.y1, held.y2), first_row,
           out.planes, white);
}

}  // namespace partwise
