// Made-up inputs of realistic size.
#pragma once

#include <benchmark/benchmark.h>

#include <cstdint>
#include <random>
#include <vector>

#include "partwise/model.h"

namespace partwise::bench {

inline std::mt19937& generator() {
  static std::mt19937 engine(std::random_device{}());
  return engine;
}

class NoiseImage {
 public:
  /// 4:3, with the width that the benchmark was given first.
  explicit NoiseImage(const benchmark::State& state)
      : size_{static_cast<int>(state.range(0)), static_cast<int>(state.range(0) * 3 / 4)},
        bytes_(std::size_t{3} * size_.width * size_.height) {
    for (std::uint8_t& byte : bytes_) byte = static_cast<std::uint8_t>(generator()());
  }

  [[nodiscard]] Size size() const { return size_; }
  [[nodiscard]] ImageView view() const {
    return {bytes_.data(), size_, 3, false, std::ptrdiff_t{3} * size_.width, 3, 1};
  }

 private:
  Size size_;
  std::vector<std::uint8_t> bytes_;
};

inline Filter random_filter(Size size) {
  Filter filter = {size, std::vector<float>(std::size_t{32} * size.width * size.height)};
  std::normal_distribution<float> normal(0, 0.01F);
  for (float& weight : filter.weights) weight = normal(generator());
  return filter;
}

inline void report_multiply_adds(benchmark::State& state, double count) {
  state.counters["multiply_adds"] = {count, benchmark::Counter::kIsIterationInvariantRate};
}

}  // namespace partwise::bench
