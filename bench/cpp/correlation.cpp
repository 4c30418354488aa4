#include "partwise/correlation.h"

#include "inputs.h"

namespace partwise::bench {
namespace {

/// The 48 parts of a voc-release5 model, everywhere on the level with cells of 4 pixels.
void correlate(benchmark::State& state, Precision precision) {
  const NoiseImage image(state);
  const FeatureSpec spec = {.cell = 4, .interval = 1};
  const Rect cells = Rect::of(spec.grid(image.size(), 0));
  const Pyramid pyramid(to_pixels(image.view()), spec, {{0, cells}}, precision);
  const std::vector<Correlator> filters(48, Correlator(random_filter({6, 6})));
  const Rect positions = filters[0].positions_within(cells);
  const Planes out(positions, 1, sizeof(float));
  while (state.KeepRunning()) {
    for (const Correlator& filter : filters) filter.respond(pyramid.level(0), positions, out);
    benchmark::ClobberMemory();
  }
  report_multiply_adds(state, 48.0 * 6 * 6 * 32 * positions.width() * positions.height());
}

BENCHMARK_CAPTURE(correlate, float32, Precision::kFloat)->Arg(160)->Arg(640)->Arg(2000);
BENCHMARK_CAPTURE(correlate, int8, Precision::kQuantised)->Arg(160)->Arg(640)->Arg(2000);

}  // namespace
}  // namespace partwise::bench
