#pragma once

#include "partwise/planes.h"
#include "simd/loops.h"

namespace partwise {

/// A position in `planes`, as the inner loops take it.
inline simd::PlanePointer pointer_to(const Planes& planes, int x, int y) {
  return {planes.at<const void>(0, x, y), planes.row_stride(), planes.plane_stride(),
          planes.count(), planes.element_size() == 1};
}

/// The room for `count` floats, where a loop writes whole vectors.
inline int whole_vectors(int count) {
  return ceil_divide(count, simd::kMaxLanes) * simd::kMaxLanes;
}

}  // namespace partwise
