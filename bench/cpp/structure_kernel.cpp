#include "partwise/structure_kernel.h"

#include "inputs.h"

namespace partwise::bench {
namespace {

/// A root and four parts of 128 values each, and the parts' layout.
void gram(benchmark::State& state, BaseKernel base) {
  std::vector<KernelTerm> terms(5, {128, base, 0.01F, 1});
  terms.resize(9, {3, BaseKernel::kRbf, 1, 0.1F});
  const Matrix objects = Matrix::Random(state.range(0), 5 * 128 + 4 * 3);
  while (state.KeepRunning()) benchmark::DoNotOptimize(StructureKernel(terms, objects)(objects));
  report_multiply_adds(state, static_cast<double>(objects.rows() * objects.size()));
}

BENCHMARK_CAPTURE(gram, linear, BaseKernel::kLinear)->Arg(200)->Arg(4000)->UseRealTime();
BENCHMARK_CAPTURE(gram, polynomial, BaseKernel::kPolynomial)->Arg(4000)->UseRealTime();
BENCHMARK_CAPTURE(gram, rbf, BaseKernel::kRbf)->Arg(200)->Arg(4000)->UseRealTime();

}  // namespace
}  // namespace partwise::bench
