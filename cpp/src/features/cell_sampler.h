// Resampling of maps that are stored cell by cell, as rows x columns x channels.
#pragma once

#include <span>
#include <vector>

#include "features/resample.h"

namespace partwise {

/// It keeps its buffers from one call to the next.
class CellSampler {
 public:
  /// Room for the cells that the taps read, to be filled before `sample`.
  template <typename Value>
  Value* input(const Taps& columns, const Taps& rows, int channels) {
    cells_ = cells_read(columns, rows);
    channels_ = channels;
    bytes_ = sizeof(Value) == 1;
    return reinterpret_cast<Value*>(make_room());
  }

  /// Takes those cells from a whole map that is `width` cells wide.
  template <typename Value>
  void read(const Value* map, std::ptrdiff_t width, int channels, const Taps& columns,
            const Taps& rows) {
    Value* next = input<Value>(columns, rows, channels);
    for (int y = cells_.y1; y < cells_.y2; ++y) {
      next = std::copy_n(map + (y * width + cells_.x1) * channels, cells_.width() * channels, next);
    }
  }

  /// The outputs' cells, divided by `divisor`. They last until the next call.
  std::span<const float> sample(const Taps& columns, const Taps& rows, float divisor = 1);

 private:
  float* make_room();

  Rect cells_;
  int channels_ = 0;
  bool bytes_ = true;
  std::vector<float> input_, weights_, blended_, output_;
};

}  // namespace partwise
