#include "partwise/correlation.h"

#include <cmath>
#include <cstring>

#include "features/plane_pointer.h"

namespace partwise {

Correlator::Correlator(const Filter& filter)
    : size_(filter.size),
      channels_(static_cast<int>(filter.weights.size()) / (size_.width * size_.height)),
      floats_(filter.weights.size()),
      bytes_(filter.weights.size()) {
  float largest = 1e-20F;
  for (const float weight : filter.weights) largest = std::max(largest, std::abs(weight));
  quantised_scale_ = largest / 127 / kQuantisedOne;
  const std::size_t cells = filter.weights.size() / channels_;
  const std::size_t padded = whole_vectors(size_.width);
  byte_rows_.resize(padded * size_.height * ceil_divide(channels_, 4) * 4);
  const float* weight = filter.weights.data();
  for (int y = 0; y < size_.height; ++y) {
    for (int x = 0; x < size_.width; ++x) {
      const std::size_t cell = x * size_.height + y;
      for (int channel = 0; channel < channels_; ++channel, ++weight) {
        floats_[channel * cells + cell] = *weight;
        const auto byte = static_cast<std::int8_t>(std::lrint(*weight / largest * 127));
        bytes_[(channel / 4 * cells + cell) * 4 + channel % 4] = byte;
        byte_rows_[((channel / 4 * size_.height + y) * padded + x) * 4 + channel % 4] = byte;
      }
    }
  }
}

void Correlator::respond(const FeatureMap& map, const Rect& positions, const Planes& out,
                         int plane) const {
  const simd::Loops& loops = simd::loops();
  const simd::PackedFilter filter =
      map.precision == Precision::kQuantised
          ? simd::PackedFilter{bytes_.data(), size_.height,     size_.width,
                               channels_ / 4, quantised_scale_, true}
          : simd::PackedFilter{floats_.data(), size_.height, size_.width, channels_, 1, false};
  for (int y = positions.y1; y < positions.y2; y += loops.tile_rows) {
    for (int x = positions.x1; x < positions.x2; x += loops.lanes) {
      loops.correlate(
          pointer_to(map.planes, x, y), filter, std::min(loops.tile_rows, positions.y2 - y),
          std::min(loops.lanes, positions.x2 - x), out.at<float>(plane, x, y), out.row_stride());
    }
  }
}

float Correlator::respond_at(const FeatureMap& map, int x, int y) const {
  return simd::loops().correlate_once(
      pointer_to(map.planes, x, y),
      {byte_rows_.data(), size_.height, size_.width, channels_ / 4, quantised_scale_, true});
}

int Correlator::few_positions(const FeatureMap& map, int rows) const {
  if (map.precision != Precision::kQuantised) return 0;
  // A row of a tile takes a step for each of the filter's columns, in two thirds of the time.
  const int steps = ceil_divide(size_.width, simd::loops().lanes);
  return 2 * size_.width * std::max(rows, 5) / (3 * steps);
}

FeatureMap reduce_cells(const FeatureMap& map, const Rect& cells, const Matrix& basis) {
  constexpr float kSteps = 64;
  const MatrixOf<std::int8_t> bytes = (basis.leftCols(map.channels) * kSteps)
                                          .array()
                                          .round()
                                          .max(-127.0F)
                                          .min(127.0F)
                                          .cast<std::int8_t>();
  std::vector<std::int32_t> weights(bytes.size() / 4);
  std::memcpy(weights.data(), bytes.data(), bytes.size());
  const Eigen::VectorXi offsets =
      ((basis.rightCols<1>().array() * kQuantisedOne + 0.5F) * kSteps).cast<int>();
  FeatureMap out(cells, kScreenChannels, Precision::kQuantised);
  for (int y = cells.y1; y < cells.y2; ++y) {
    simd::loops().reduce_cells(pointer_to(map.planes, cells.x1, y), cells.width(), weights.data(),
                               offsets.data(), out.planes.at<std::int32_t>(0, cells.x1, y),
                               out.planes.plane_stride());
  }
  return out;
}

}  // namespace partwise
