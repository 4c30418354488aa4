#include "partwise/distance_transform.h"

#include "inputs.h"

namespace partwise::bench {
namespace {

void transform(benchmark::State& state) {
  const Matrix scores = Matrix::Random(state.range(0), state.range(0));
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(distance_transform(scores, {0.05F, 0.01F, 0.05F, -0.01F}));
  }
}

BENCHMARK(transform)->Arg(100)->Arg(1000)->UseRealTime();

}  // namespace
}  // namespace partwise::bench
