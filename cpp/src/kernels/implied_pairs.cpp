#include <algorithm>
#include <numeric>

#include "partwise/pyramid_match.h"
#include "runtime/require.h"

namespace partwise {

MatrixOf<std::int64_t> implied_pairs(const PathsView& first, const PathsView& second) {
  require(first.cols() == second.cols(), "the sets' paths differ in length");
  const auto bin = [](const PathsView& paths, std::int64_t point, Eigen::Index depth) {
    return std::span(paths.data() + point * paths.outerStride(), depth);
  };
  const auto before = std::ranges::lexicographical_compare;
  const auto in_order = [&](const PathsView& paths) {
    std::vector<std::int64_t> points(paths.rows());
    std::iota(points.begin(), points.end(), 0);
    std::ranges::stable_sort(points, before, [&](auto i) { return bin(paths, i, paths.cols()); });
    return points;
  };
  std::vector<std::int64_t> left = in_order(first), right = in_order(second), pairs;
  for (Eigen::Index depth = first.cols(); depth > 0; --depth) {
    for (auto a = left.begin(), b = right.begin(); a != left.end() && b != right.end();) {
      const auto ours = bin(first, *a, depth), theirs = bin(second, *b, depth);
      if (!std::ranges::equal(ours, theirs)) {
        ++(before(ours, theirs) ? a : b);
        continue;
      }
      pairs.insert(pairs.end(), {*a, *b});
      *a++ = *b++ = -1;
    }
    std::erase(left, -1);
    std::erase(right, -1);
  }
  return Eigen::Map<MatrixOf<std::int64_t>>(pairs.data(), std::ssize(pairs) / 2, 2);
}

}  // namespace partwise
