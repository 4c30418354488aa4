#include "partwise/features.h"

#include "inputs.h"

namespace partwise::bench {
namespace {

void resize_by_0_7(benchmark::State& state) {
  const Pixels pixels = to_pixels(NoiseImage(state).view());
  while (state.KeepRunning()) benchmark::DoNotOptimize(resize(pixels, scaled(pixels.size, 0.7)));
}

void describe_levels(benchmark::State& state, int first, int end, Precision precision) {
  const NoiseImage image(state);
  const FeatureSpec spec = {.cell = 8, .interval = 10, .fine_octaves = 1};
  LevelAreas areas;
  for (int level = first; level < end; ++level) {
    areas[level] = spec.described(spec.grid(image.size(), level));
  }
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(Pyramid(to_pixels(image.view()), spec, areas, precision));
  }
}

void hog(benchmark::State& state) { describe_levels(state, 0, 1, Precision::kFloat); }
void pyramid(benchmark::State& state) { describe_levels(state, -10, 36, Precision::kQuantised); }

BENCHMARK(resize_by_0_7)->Arg(160)->Arg(640)->Arg(4000)->UseRealTime();
BENCHMARK(hog)->Arg(160)->Arg(640)->Arg(4000)->UseRealTime();
BENCHMARK(pyramid)->Arg(160)->Arg(640)->Arg(4000)->UseRealTime();

}  // namespace
}  // namespace partwise::bench
