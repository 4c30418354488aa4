// From the kernel stage's outputs to the boxes that a user sees. Training calls the same code to
// calibrate.
#pragma once

#include <array>
#include <functional>

#include "partwise/suppression.h"

namespace partwise {

/// How far x1, y1, x2 and y2 lie from those of a box, as fractions of its sides. For a `mirrored`
/// component they are those of the mirror image, so that one regression serves both.
using BoxOffsets = std::array<double, 4>;

BoxOffsets box_offsets(const Box& box, const Box& target, bool mirrored);
Box apply_offsets(const Box& box, const BoxOffsets& offsets, bool mirrored);

struct ScoredWindow {
  Box box;  ///< In the rotated image.
  float margin = 0;
  int rotation = 0;  ///< Counted from 0.
};

/// Rotates each box back, clips it, and suppresses by the calibrated scores. `refine` may move the
/// box of the window with the given index before that.
std::vector<Survivor> postprocess(std::span<const ScoredWindow> windows, Size image, int rotations,
                                  const Calibration& calibration, const Suppression& rule,
                                  const std::function<Box(std::size_t, const Box&)>& refine = {});

}  // namespace partwise
