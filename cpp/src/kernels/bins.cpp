#include "partwise/bins.h"

#include <cmath>
#include <numeric>

#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {
namespace {

using Eigen::Index;

/// Dimensions whose halves one code tells apart. The top bit stays free, for kOutside.
constexpr int kCodeBits = 31;

/// 2^-level at each level, as the gains from one level to the next finer.
std::vector<float> halving_gains(int levels) {
  std::vector<float> gains = {std::ldexp(1.0F, 1 - levels)};
  for (int level = levels - 2; level >= 0; --level) gains.push_back(std::ldexp(0.5F, -level));
  return gains;
}

}  // namespace

UniformBins::UniformBins(MatrixOf<double> origins, double finest, int levels)
    : origins_(std::move(origins)),
      finest_(finest),
      levels_(levels),
      words_(static_cast<int>((origins_.cols() + kCodeBits - 1) / kCodeBits)) {
  require_within("levels", levels, 1, 30);
  require(finest > 0 && origins_.size() > 0 && origins_.allFinite(),
          "a grid needs a side and an origin");
  trees_ = static_cast<int>(origins_.rows());
  for (const float gain : halving_gains(levels + 1)) {
    if (!gains_.empty()) gains_.resize(gains_.size() + words_ - 1);
    gains_.push_back(gain);
  }
}

Paths UniformBins::locate(const MatrixView& points) const {
  require(points.cols() == origins_.cols(), "points have ", points.cols(), " values, not ",
          origins_.cols());
  const auto steps = std::ssize(gains_);
  const double cells = std::ldexp(1.0, levels_);
  Paths paths = Paths::Zero(points.rows(), trees_ * steps);
  for (Index point = 0; point < points.rows(); ++point) {
    for (Index tree = 0; tree < trees_; ++tree) {
      std::uint32_t* codes = &paths(point, tree * steps + 1);
      for (Index axis = 0; axis < points.cols(); ++axis) {
        const double place = (points(point, axis) - origins_(tree, axis)) / finest_;
        if (!(place >= 0 && place < cells)) {
          codes[0] = kOutside;
          break;
        }
        const auto cell = static_cast<std::uint32_t>(place);
        std::uint32_t* code = codes + axis / kCodeBits;
        for (int level = levels_ - 1; level >= 0; --level, code += words_) {
          *code = *code << 1 | (cell >> level & 1);
        }
      }
    }
  }
  return paths;
}

// Taking the centres from their mean keeps the products small for data far from the origin.
Codebook::Codebook(const MatrixView& centres)
    : products_(Matrix(centres.rowwise() - centres.colwise().mean())) {
  const Eigen::RowVectorXf mean = centres.colwise().mean();
  const MatrixOf<double> offsets = (centres.rowwise() - mean).cast<double>();
  half_norms_ = (offsets.rowwise().squaredNorm() / 2 + offsets * mean.transpose().cast<double>())
                    .cast<float>();
  require(centres.rows() > 0 && half_norms_.allFinite(), "a vocabulary needs finite centres");
}

std::vector<std::uint32_t> Codebook::nearest(const MatrixView& points) const {
  constexpr Index kBlockRows = 48;
  const int count = static_cast<int>(half_norms_.size());
  std::vector<std::uint32_t> words(points.rows());
  Matrix products(std::min(kBlockRows, points.rows()), count);
  for (Index first = 0; first < points.rows(); first += kBlockRows) {
    const Index rows = std::min(kBlockRows, points.rows() - first);
    products_.evaluate(points.middleRows(first, rows), products.topRows(rows));
    for (Index row = 0; row < rows; ++row) {
      words[first + row] =
          simd::loops().best_difference(&products(row, 0), half_norms_.data(), count);
    }
  }
  return words;
}

VocabularyBins::VocabularyBins(const std::vector<Matrix>& trees, int branches,
                               std::vector<float> gains)
    : branches_(branches) {
  require_within("branches", branches, 2, 1 << 16);
  trees_ = static_cast<int>(trees.size());
  gains_ = std::move(gains);
  const double centres = (std::pow(branches, gains_.size()) - branches) / (branches - 1);
  for (const Matrix& tree : trees) {
    require(static_cast<double>(tree.rows()) == centres,
            "a tree does not fit its branches and levels");
    std::vector<Codebook>& nodes = codebooks_.emplace_back();
    for (Index first = 0; first < tree.rows(); first += branches) {
      nodes.emplace_back(tree.middleRows(first, branches));
    }
  }
}

Paths VocabularyBins::locate(const MatrixView& points) const {
  struct Group {
    std::size_t node;
    std::vector<Index> members;
  };
  const auto steps = std::ssize(gains_);
  Paths paths = Paths::Zero(points.rows(), trees_ * steps);
  for (Index tree = 0; tree < trees_; ++tree) {
    std::vector<Group> groups = {{0, std::vector<Index>(points.rows())}};
    std::iota(groups[0].members.begin(), groups[0].members.end(), 0);
    for (Index step = 1; step < steps; ++step) {
      std::vector<Group> next;
      for (const Group& group : groups) {
        const auto words = codebooks_[tree][group.node].nearest(points(group.members, Eigen::all));
        std::vector<std::vector<Index>> children(branches_);
        for (std::size_t i = 0; i < words.size(); ++i) {
          paths(group.members[i], tree * steps + step) = words[i];
          children[words[i]].push_back(group.members[i]);
        }
        for (std::size_t word = 0; word < children.size(); ++word) {
          if (children[word].empty()) continue;
          next.push_back({group.node * branches_ + word + 1, std::move(children[word])});
        }
      }
      groups = std::move(next);
    }
  }
  return paths;
}

SpatialBins::SpatialBins(const std::vector<Matrix>& vocabularies, int levels)
    : codebooks_(vocabularies.begin(), vocabularies.end()) {
  require_within("levels", levels, 1, 16);
  trees_ = static_cast<int>(vocabularies.size());
  gains_ = halving_gains(levels);
}

Paths SpatialBins::locate(const MatrixView& points) const {
  require(points.cols() > 2, "spatial bins need points that end in x and y");
  const auto steps = std::ssize(gains_);
  const int side = 1 << (steps - 1);
  Paths paths(points.rows(), trees_ * steps);
  for (Index tree = 0; tree < trees_; ++tree) {
    const auto words = codebooks_[tree].nearest(points.leftCols(points.cols() - 2));
    for (Index point = 0; point < points.rows(); ++point) {
      const auto square = [&](Index from_end) {
        const float place = std::clamp(points(point, points.cols() - from_end), 0.0F, 1.0F);
        return std::min(static_cast<int>(place * static_cast<float>(side)), side - 1);
      };
      const int x = square(2), y = square(1);
      paths(point, tree * steps) = words[point];
      for (Index step = 1; step < steps; ++step) {
        const Index shift = steps - 1 - step;
        paths(point, tree * steps + step) = (y >> shift & 1) * 2 + (x >> shift & 1);
      }
    }
  }
  return paths;
}

}  // namespace partwise
