// Resampling by area: an output sample is the mean of the input over its own extent, and over at
// least one input sample's width, which makes enlargement linear interpolation.
#pragma once

#include <vector>

#include "partwise/image.h"

namespace partwise {

/// The weights of consecutive output samples along one axis.
class Taps {
 public:
  /// Output i spans origin + step * (i .. i + 1) of the input, for i from `first` to `end`. The
  /// input, from `low` to `high`, is continued by repeating its ends.
  Taps(double origin, double step, int first, int end, int low, int high);

  [[nodiscard]] int outputs() const { return static_cast<int>(first_inputs_.size()); }
  /// These count outputs from `first`.
  [[nodiscard]] int first_input(int output) const { return first_inputs_[output]; }
  [[nodiscard]] int count(int output) const { return starts_[output + 1] - starts_[output]; }
  [[nodiscard]] const float* weights(int output) const { return &weights_[starts_[output]]; }

  /// The range of inputs that any output reads.
  [[nodiscard]] int input_begin() const { return first_inputs_.front(); }
  [[nodiscard]] int input_end() const { return first_input(outputs() - 1) + count(outputs() - 1); }

 private:
  std::vector<int> first_inputs_, starts_;
  std::vector<float> weights_;
};

inline Rect cells_read(const Taps& columns, const Taps& rows) {
  return {columns.input_begin(), rows.input_begin(), columns.input_end(), rows.input_end()};
}

/// A rectangle of an image of size `from` that holds all that `area` of its resized copy reads.
Rect source_of(const Rect& area, Size from, Size to);

/// Fills the rows of `out` from `first_row` on. Each value is the same whatever rectangles `image`
/// and `out` hold.
void resample(const Pixels& image, const Taps& columns, const Taps& rows, int first_row,
              const Planes& out, float white = 255);

/// `resample` at the ratios of the two images' sizes.
void resize_rows(const Pixels& image, int first_row, int end_row, const Pixels& out,
                 float white = 255);

}  // namespace partwise
