#include "partwise/detector.h"

#include "inputs.h"

namespace partwise::bench {
namespace {

/// The shape of a voc-release5 model. With `cutoff` 0 few windows get their parts; with -100, all.
void detect(benchmark::State& state, float cutoff) {
  StarModel star = {.features = {.cell = 8, .interval = 10, .fine_octaves = 1}, .padding = {9, 5}};
  star.min_margin = 0.5F;
  for (int i = 0; i < 6; ++i) {
    Component component = {.root = random_filter({9, 5}), .bias = -0.15F, .window = {0, 0, 9, 5}};
    for (int part = 0; part < 8; ++part) {
      component.parts.push_back({.filter = random_filter({6, 6}),
                                 .anchor_x = 4 * (part % 4),
                                 .anchor_y = 4 * (part / 4),
                                 .deformation = {0.01F, 0, 0.01F, 0},
                                 .cutoff = cutoff});
    }
    star.components.push_back(component);
  }
  const Detector detector({{.star = star}});
  const NoiseImage image(state);
  while (state.KeepRunning()) benchmark::DoNotOptimize(detector.detect(image.view()));
}

BENCHMARK_CAPTURE(detect, pruned, 0)->Arg(160)->Arg(640)->Arg(4000)->UseRealTime();
BENCHMARK_CAPTURE(detect, every_part, -100)->Arg(160)->Arg(640)->UseRealTime();

}  // namespace
}  // namespace partwise::bench
