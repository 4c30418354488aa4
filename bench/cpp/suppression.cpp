#include "partwise/suppression.h"

#include <cmath>

#include "inputs.h"

namespace partwise::bench {
namespace {

/// Boxes at a constant density, so that the time should be linear in their number.
void suppress_boxes(benchmark::State& state) {
  std::uniform_real_distribution<float> place(0,
                                              10 * std::sqrt(static_cast<float>(state.range(0))));
  std::uniform_real_distribution<float> side(30, 90);
  std::vector<Box> boxes(state.range(0));
  std::vector<float> scores;
  for (Box& box : boxes) {
    const double x = place(generator()), y = place(generator());
    box = {x, y, x + side(generator()), y + side(generator())};
    scores.push_back(side(generator()));
  }
  while (state.KeepRunning()) benchmark::DoNotOptimize(suppress(boxes, scores, {}));
}

BENCHMARK(suppress_boxes)->Arg(1000)->Arg(100000);

}  // namespace
}  // namespace partwise::bench
