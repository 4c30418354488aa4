// The inverted index against the paper's own method, which merges each pair's sorted bins.
#include "partwise/pyramid_match.h"

#include <map>
#include <numeric>

#include "inputs.h"
#include "partwise/runtime.h"

namespace partwise::bench {
namespace {

constexpr int kDimensions = 12;

/// Sets of points around shared centres, as descriptors lie, located in three shifted grids.
struct Problem {
  explicit Problem(const benchmark::State& state)
      : bins(MatrixOf<double>::Random(3, kDimensions).array() * 1.3 - 2.6, 0.35, 4) {
    const Matrix centres = Matrix::Random(2000, kDimensions);
    for (int set = 0; set < state.range(0); ++set) {
      Matrix points = 0.15F * Matrix::Random(state.range(1), kDimensions);
      for (auto point : points.rowwise()) {
        const double share = std::generate_canonical<float, 24>(generator());
        point += centres.row(static_cast<int>(share * share * 1999));
      }
      paths.push_back(bins.locate(points));
    }
  }

  UniformBins bins;
  std::vector<Paths> paths;
};

struct Occupied {
  std::uint32_t bin, count;
};
/// For each grid and level, a set's occupied bins in order.
using Histograms = std::vector<std::vector<Occupied>>;

std::vector<Histograms> sorted_histograms(const Problem& problem) {
  const auto steps = problem.bins.gains().size();
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> numbers;
  std::vector<Histograms> all;
  for (const Paths& paths : problem.paths) {
    std::vector<std::map<std::uint32_t, std::uint32_t>> counts(paths.cols());
    for (const auto& path : paths.rowwise()) {
      std::uint32_t bin = 0;
      for (std::uint32_t step = 0; step < path.size(); ++step) {
        const std::uint32_t parent = step % steps == 0 ? ~step : bin;
        bin = numbers.try_emplace({parent, path[step]}, numbers.size()).first->second;
        ++counts[step][bin];
      }
    }
    Histograms& histograms = all.emplace_back(counts.size());
    for (std::size_t step = 0; step < counts.size(); ++step) {
      for (const auto& [bin, count] : counts[step]) histograms[step].push_back({bin, count});
    }
  }
  return all;
}

float merge(const Histograms& a, const Histograms& b, const std::vector<float>& gains) {
  float total = 0;
  for (std::size_t step = 0; step < a.size(); ++step) {
    std::uint32_t matches = 0;
    for (auto i = a[step].begin(), j = b[step].begin(); i != a[step].end() && j != b[step].end();) {
      const std::uint32_t left = i->bin, right = j->bin;
      matches += left == right ? std::min(i->count, j->count) : 0;
      i += left <= right;
      j += right <= left;
    }
    total += gains[step % gains.size()] * static_cast<float>(matches);
  }
  return total;
}

/// Building the index is timed too.
void inverted_index(benchmark::State& state) {
  const Problem problem(state);
  const std::vector<PathsView> sets(problem.paths.begin(), problem.paths.end());
  while (state.KeepRunning())
    benchmark::DoNotOptimize(PyramidMatch(problem.bins, sets).among(sets));
}

/// One triangle only, and making the histograms is not timed.
void merging_pairs(benchmark::State& state) {
  const Problem problem(state);
  const std::vector<Histograms> histograms = sorted_histograms(problem);
  Matrix gram(state.range(0), state.range(0));
  while (state.KeepRunning()) {
    parallel_for(histograms.size(), [&](std::size_t i) {
      for (Eigen::Index row = static_cast<Eigen::Index>(i), j = 0; j <= row; ++j) {
        gram(row, j) = gram(j, row) = merge(histograms[i], histograms[j], problem.bins.gains());
      }
    });
  }
  const std::vector<PathsView> sets(problem.paths.begin(), problem.paths.begin() + 20);
  if (!PyramidMatch(problem.bins, sets)
           .among(sets)
           .isApprox(gram.topLeftCorner(20, 20) / gram(0, 0), 1e-4F)) {
    state.SkipWithError("the two methods disagree");
  }
}

BENCHMARK(inverted_index)
    ->Args({2000, 150})
    ->Args({2000, 1500})
    ->Args({200, 1500})
    ->Args({200, 15000})
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK(merging_pairs)
    ->Args({2000, 1500})
    ->Args({200, 1500})
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace partwise::bench
