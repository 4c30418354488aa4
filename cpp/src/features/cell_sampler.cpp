#include "features/cell_sampler.h"

#include "simd/loops.h"

namespace partwise {
namespace {

constexpr std::ptrdiff_t kSpare = simd::kOverreadBytes;

}  // namespace

float* CellSampler::make_room() {
  const std::ptrdiff_t values = std::ptrdiff_t{cells_.width()} * cells_.height() * channels_;
  input_.resize(std::max<std::size_t>(input_.size(), values / (bytes_ ? 4 : 1) + kSpare));
  return input_.data();
}

std::span<const float> CellSampler::sample(const Taps& columns, const Taps& rows, float divisor) {
  const simd::Loops& loops = simd::loops();
  const std::ptrdiff_t channels = channels_, row_size = cells_.width() * channels;
  const std::size_t count = channels * columns.outputs() * rows.outputs();
  blended_.resize(row_size + kSpare);
  output_.resize(count + kSpare);
  const auto* input = reinterpret_cast<const std::byte*>(input_.data());
  float* out = output_.data();
  for (int y = 0; y < rows.outputs(); ++y) {
    weights_.assign(rows.weights(y), rows.weights(y) + rows.count(y));
    for (float& weight : weights_) weight /= divisor;
    const std::ptrdiff_t first = (rows.first_input(y) - cells_.y1) * row_size * (bytes_ ? 1 : 4);
    loops.blend_rows({input + first, row_size, 0, 1, bytes_}, weights_.data(), rows.count(y),
                     static_cast<int>(row_size), blended_.data(), 0);
    for (int x = 0; x < columns.outputs(); ++x, out += channels) {
      loops.blend_rows(
          {&blended_[(columns.first_input(x) - cells_.x1) * channels], channels, 0, 1, false},
          columns.weights(x), columns.count(x), channels_, out, 0);
    }
  }
  return {output_.data(), count};
}

}  // namespace partwise
