// The public functions without Python in the way, timed from inside, as C functions for ctypes.
#include <chrono>
#include <cstdint>

#include "partwise/detector.h"
#include "partwise/model_file.h"
#include "partwise/runtime.h"

namespace {

using namespace partwise;
std::optional<Detector> detector;

template <typename Work>
double seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

ImageView view(const std::uint8_t* pixels, int height, int width, int channels) {
  return {pixels, {width, height}, channels, false, std::ptrdiff_t{channels} * width, channels, 1};
}

void describe(const ImageView& image, int levels) {
  const FeatureSpec spec;
  LevelAreas areas;
  for (int level = 0; level < levels; ++level) {
    areas[level] = spec.described(spec.grid(image.size, level));
  }
  const Pyramid pyramid(to_pixels(image), spec, areas, Precision::kFloat);
  std::vector<Matrix> maps;
  for (const auto& [level, area] : areas) {
    pyramid.level(level).read(area, 31, maps.emplace_back(area.height(), 31 * area.width()).data());
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void configure(const char* instructions, int threads) {
  use_instruction_set(instructions);
  set_thread_count(threads);
}

void load(const char* path) { detector.emplace(read_model_file(path).classes); }

double detect(const std::uint8_t* pixels, int height, int width, int channels) {
  return seconds([&] { return detector->detect(view(pixels, height, width, channels)); });
}

double hog(const std::uint8_t* pixels, int height, int width, int channels, int levels) {
  return seconds([&] { describe(view(pixels, height, width, channels), levels); });
}

double shrink(const std::uint8_t* pixels, int height, int width, int channels) {
  const ImageView image = view(pixels, height, width, channels);
  return seconds([&] { return resize(to_pixels(image), scaled(image.size, 0.7), 1); });
}

double transform(const float* scores, int height, int width, float cost) {
  const Eigen::Map<const Matrix> map(scores, height, width);
  return seconds([&] { return distance_transform(map, {cost, 0, cost, 0}); });
}
}
#pragma GCC visibility pop
