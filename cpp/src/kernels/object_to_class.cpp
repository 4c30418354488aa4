// Both metrics are |a| + |b| - 2 (a, b) for some product: the dot product, or the sum of the lesser
// values. So a matrix product does the work, a few rows at a time.
#include "partwise/object_to_class.h"

#include <cmath>
#include <limits>

#include "partwise/runtime.h"
#include "partwise/structure_kernel.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {
namespace {

using Eigen::Index;
constexpr float kFar = std::numeric_limits<float>::infinity();

/// The value with `rank` others above it, or minus infinity. It reorders the values.
float at_rank(std::span<float> values, int rank) {
  if (rank == 0 || rank >= std::ssize(values)) return -kFar;
  std::nth_element(values.begin(), values.begin() + rank, values.end(), std::greater{});
  return values[rank];
}

/// From each reference's nearness, which is higher for the nearer, to each class's.
void reduce_to_classes(std::span<float> nearness, std::span<const int> class_ends,
                       const ClassDistanceOptions& options, std::span<float> out) {
  float farthest = kFar;
  for (std::size_t c = 0; c < out.size(); ++c) {
    const int first = c == 0 ? 0 : class_ends[c - 1];
    out[c] = simd::loops().greatest(nearness.data() + first, 0, 1, class_ends[c] - first);
    if (out[c] > -kFar) farthest = std::min(farthest, out[c]);
  }
  float floor = std::max(farthest, at_rank(nearness, options.nearest_references));
  std::ranges::copy(out, nearness.begin());
  floor = std::max(floor, at_rank(nearness.first(out.size()), options.nearest_classes));
  for (float& value : out) value = std::max(value, floor);
}

}  // namespace

Matrix class_distances(const MatrixView& queries, const MatrixView& references,
                       std::span<const int> class_ends, std::span<const OwnReference> own,
                       const ClassDistanceOptions& options) {
  require(!class_ends.empty() && class_ends.front() > 0 && class_ends.back() == references.rows() &&
              std::ranges::adjacent_find(class_ends, std::greater_equal{}) == class_ends.end(),
          "each class needs a reference");
  require(queries.cols() == references.cols(), "queries and references differ in size");
  require(own.empty() || std::ssize(own) == queries.rows(), "each query needs its own reference");
  require(options.nearest_references >= 0 && options.nearest_classes >= 0, "a count is negative");
  for (const OwnReference& one : own)
    require_within("a reference", one.index, 0, class_ends.back() - 1);

  // Near the origin, the differences of large sums keep their precision. With a reference as the
  // origin, and not the mean itself, whole numbers stay whole and are not rounded.
  const Eigen::RowVectorXf mean = references.colwise().mean();
  Index central = 0;
  (references.rowwise() - mean).rowwise().squaredNorm().minCoeff(&central);
  const Eigen::RowVectorXf centre = references.row(central);
  const bool manhattan = options.metric == Metric::kManhattan;
  const KernelTerm term = {static_cast<int>(references.cols()),
                           manhattan ? BaseKernel::kManhattan : BaseKernel::kEuclidean};
  const StructureKernel kernel({term}, references.rowwise() - centre,
                               manhattan ? Arithmetic::kFloats : Arithmetic::kShorts);

  constexpr Index kBlockRows = 96;
  Matrix out(queries.rows(), std::ssize(class_ends));
  parallel_for((queries.rows() + kBlockRows - 1) / kBlockRows, [&](std::size_t block) {
    const Index first = static_cast<Index>(block) * kBlockRows;
    const Matrix rows =
        queries.middleRows(first, std::min(kBlockRows, queries.rows() - first)).rowwise() - centre;
    Matrix nearness(rows.rows() + 1 + simd::kMaxLanes / references.rows(),
                    references.rows());  // Room to overread.
    kernel.evaluate(rows, nearness.topRows(rows.rows()));
    for (Index row = 0; row < rows.rows(); ++row) {
      float* values = &nearness(row, 0);
      if (!own.empty()) {
        const auto [index, factor] = own[first + row];
        values[index] = factor == kFar ? -kFar : factor * values[index];
      }
      auto distances = out.row(first + row);
      reduce_to_classes(std::span(values, references.rows()), class_ends, options,
                        std::span(distances.data(), class_ends.size()));
      distances = 2 * distances.cwiseAbs();
    }
  });
  return out;
}

}  // namespace partwise
