#include "partwise/pyramid_match.h"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/count_rows.h"
#include "partwise/runtime.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {
namespace {

using Eigen::Index;

constexpr Index kMostQueriesTogether = 48;

/// A point of some set, with its code at the step at hand in the upper half so that it sorts by it.
using Keyed = std::uint64_t;
std::uint32_t code_of(Keyed keyed) { return static_cast<std::uint32_t>(keyed >> 32); }
std::uint32_t item_of(Keyed keyed) { return static_cast<std::uint32_t>(keyed); }

/// Sorts keys whose items are in order already. Codes are short, so long runs sort by digits.
void sort_by_code(std::span<Keyed> keys, std::vector<Keyed>& scratch) {
  if (keys.size() < 64) {
    std::ranges::sort(keys);
    return;
  }
  Keyed varying = 0;
  for (const Keyed key : keys) varying |= key ^ keys[0];
  scratch.resize(std::max(scratch.size(), keys.size()));
  for (int shift = 32; shift < 64; shift += 8) {
    if ((varying >> shift & 0xff) == 0) continue;
    std::array<std::size_t, 257> starts{};
    for (const Keyed key : keys) ++starts[(key >> shift & 0xff) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const Keyed key : keys) scratch[starts[key >> shift & 0xff]++] = key;
    std::copy_n(scratch.begin(), keys.size(), keys.begin());
  }
}

/// The points of some sets, with their paths in one tree.
struct Points {
  Points(std::span<const PathsView> sets, Index first_step, Index steps) {
    for (std::size_t set = 0; set < sets.size(); ++set)
      owners.resize(owners.size() + sets[set].rows(), set);
    require(owners.size() < kOutside, "the sets hold too many points");
    codes.resize(steps, std::ssize(owners));
    Index first = 0;
    for (const PathsView& paths : sets) {
      codes.middleCols(first, paths.rows()) = paths.middleCols(first_step, steps).transpose();
      first += paths.rows();
    }
    keys.resize(owners.size());
    std::iota(keys.begin(), keys.end(), 0);
  }

  /// Sorts some keys by their codes at a step, and calls visit(code, keys) for each code in order.
  template <typename Visit>
  void for_each_child(std::span<Keyed> some, std::size_t step, Visit visit) {
    const std::uint32_t* own = codes.row(static_cast<Index>(step)).data();
    for (Keyed& key : some) key = Keyed{own[item_of(key)]} << 32 | item_of(key);
    sort_by_code(some, scratch);
    for (std::size_t first = 0, end = 0; first < some.size(); first = end) {
      const std::uint32_t code = code_of(some[first]);
      while (end < some.size() && code_of(some[end]) == code) ++end;
      if (code != kOutside) visit(code, some.subspan(first, end - first));
    }
  }

  /// Calls visit(set, count) for each set among some keys of one bin, in order.
  template <typename Visit>
  void for_each_set(std::span<const Keyed> some, Visit visit) const {
    for (std::size_t first = 0, end = 0; first < some.size(); first = end) {
      const std::uint32_t set = owners[item_of(some[first])];
      while (end < some.size() && owners[item_of(some[end])] == set) ++end;
      visit(set, static_cast<std::uint32_t>(end - first));
    }
  }

  Paths codes;  ///< Steps x points.
  std::vector<std::uint32_t> owners;
  std::vector<Keyed> keys, scratch;
};

/// Or the first. It has no branches, unlike std::lower_bound, half of whose would be mispredicted.
const std::uint32_t* last_up_to(std::uint32_t code, std::span<const std::uint32_t> codes) {
  const std::uint32_t* found = codes.data();
  for (std::size_t left = codes.size(); left > 1; left -= left / 2)
    found += found[left / 2] <= code ? left / 2 : 0;
  return found;
}

float inverse_root(const PathsView& set) {
  return 1 / std::sqrt(static_cast<float>(std::max<Index>(set.rows(), 1)));
}

/// How many of a query's points each reference matches. Counts are exact, so K(y, z) = K(z, y).
class Matches {
 public:
  explicit Matches(std::size_t references)
      : size_(static_cast<int>(references)), counts_(references), bytes_(references) {}

  [[nodiscard]] int size() const { return size_; }
  float* counts() {
    if (counts_.size() == 0) counts_.resize(1);
    return counts_[0];
  }

  /// With room for `most` further matches. Most bins hold few of a query's points, so many add up
  /// before a byte is full.
  std::uint8_t* bytes(std::uint8_t most) {
    if (most > room_) empty_bytes();
    if (bytes_.size() == 0) bytes_.resize(1);
    room_ -= most;
    return bytes_[0];
  }

  void move_to(float* sums, float gain) {
    if (bytes_.size() > 0) empty_bytes();
    if (counts_.size() > 0) simd::loops().add_floats(counts_[0], gain, size_, sums);
    counts_.resize(0);
  }

 private:
  void empty_bytes() {
    simd::loops().add_bytes(bytes_[0], 1, size_, counts());
    bytes_.resize(0);
    room_ = 255;
  }

  int size_, room_ = 255;
  CountRows<float> counts_;
  CountRows<std::uint8_t> bytes_;
};

}  // namespace

/// The occupied bins of one tree. A bin is found by descent from its parent, never by a hash of its
/// place, so no two bins can be taken for each other.
class PyramidMatch::Tree {
 public:
  Tree(std::span<const PathsView> sets, Index first_step, const std::vector<float>& gains)
      : first_step_(first_step),
        set_count_(sets.size()),
        gains_(gains),
        steps_(gains.size()),
        byte_rows_(set_count_),
        float_rows_(set_count_) {
    Points points(sets, first_step, std::ssize(gains));
    grow(points, 0, points.keys);
    for (std::size_t step = 0; step < steps_.size(); ++step) close_bin(step);
  }

  /// Adds the raw match of each set with each of the first references to `sums`. The sets go
  /// together, so that a bin is fetched from memory once for all of them.
  void add_matches(std::span<const PathsView> sets, Eigen::Ref<Matrix> sums) const {
    Points points(sets, first_step_, std::ssize(steps_));
    std::vector<Group> groups = {
        {0, static_cast<std::uint32_t>(steps_[0].codes.size()), points.keys}};
    std::vector matches(sets.size(), Matches(sums.cols()));
    // Step by step, so that the bins to come are known and can be fetched ahead.
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      groups = shared_bins(points, step, groups);
      count_matches(points, steps_[step], groups, matches);
      for (Index set = 0; set < sums.rows(); ++set)
        matches[set].move_to(sums.row(set).data(), gains_[step]);
      for (Group& group : groups) {
        const Bin* bin = &steps_[step].bins[group.first];
        group = {bin[0].first_child, bin[1].first_child, group.keys};
      }
    }
  }

 private:
  /// A bin's sets are either listed, or, if they are many, a row with a count for every set.
  struct Bin {
    std::uint32_t first_child, first_entry;
  };
  struct Entry {
    std::uint32_t set, count;
  };
  struct Step {
    std::vector<std::uint32_t> codes;
    std::vector<Bin> bins;  ///< With one more at the end.
    std::vector<Entry> entries;
  };
  /// Some points of the queries, and the bins of one step among which they may lie.
  struct Group {
    std::uint32_t first, end;
    std::span<Keyed> keys;
  };

  // An entry of these "sets" stands for a whole row, whose number is its count.
  static constexpr std::uint32_t kByteRow = kOutside, kFloatRow = kOutside - 1;
  static constexpr std::size_t kRowShare = 64, kAhead = 4;

  void close_bin(std::size_t step) {
    const std::size_t children = step + 1 < steps_.size() ? steps_[step + 1].codes.size() : 0;
    steps_[step].bins.push_back({static_cast<std::uint32_t>(children),
                                 static_cast<std::uint32_t>(steps_[step].entries.size())});
  }

  void grow(Points& points, std::size_t step, std::span<Keyed> keys) {
    points.for_each_child(keys, step, [&](std::uint32_t code, std::span<Keyed> own) {
      steps_[step].codes.push_back(code);
      close_bin(step);
      if (gains_[step] > 0) count_sets(points, own, steps_[step].entries);
      if (step + 1 < steps_.size()) grow(points, step + 1, own);
    });
  }

  void count_sets(const Points& points, std::span<const Keyed> keys, std::vector<Entry>& entries) {
    const std::size_t first = entries.size();
    std::uint32_t most = 0;
    points.for_each_set(keys, [&](std::uint32_t set, std::uint32_t count) {
      entries.push_back({set, count});
      most = std::max(most, count);
    });
    if ((entries.size() - first) * kRowShare < set_count_ + 100) return;
    const auto to_row = [&]<typename Count>(CountRows<Count>& rows, std::uint32_t kind) {
      const std::size_t row = rows.size();
      rows.resize(row + 1);
      for (const Entry& entry : std::span(entries).subspan(first)) {
        rows[row][entry.set] = static_cast<Count>(entry.count);
      }
      entries.resize(first);
      entries.push_back({kind, static_cast<std::uint32_t>(row)});
    };
    most < 256 ? to_row(byte_rows_, kByteRow) : to_row(float_rows_, kFloatRow);
  }

  /// A group for each occupied bin that the points lie in.
  [[nodiscard]] std::vector<Group> shared_bins(Points& points, std::size_t step,
                                               const std::vector<Group>& groups) const {
    const Step& here = steps_[step];
    const std::uint32_t* codes = here.codes.data();
    std::vector<Group> shared;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (i + 2 * kAhead < groups.size()) __builtin_prefetch(codes + groups[i + 2 * kAhead].first);
      const std::span children(codes + groups[i].first, codes + groups[i].end);
      if (children.empty()) continue;
      points.for_each_child(groups[i].keys, step, [&](std::uint32_t code, std::span<Keyed> own) {
        const std::uint32_t* found = last_up_to(code, children);
        if (*found != code) return;
        const auto bin = static_cast<std::uint32_t>(found - codes);
        __builtin_prefetch(&here.bins[bin]);
        shared.push_back({bin, bin + 1, own});
      });
    }
    return shared;
  }

  void count_matches(const Points& points, const Step& here, const std::vector<Group>& groups,
                     std::span<Matches> matches) const {
    const auto entries_of = [&](std::size_t i) {
      const Bin* bin = &here.bins[groups[std::min(i, groups.size() - 1)].first];
      return std::span(here.entries.data() + bin[0].first_entry,
                       bin[1].first_entry - bin[0].first_entry);
    };
    for (std::size_t i = 0; i < groups.size(); ++i) {
      __builtin_prefetch(entries_of(i + 3 * kAhead).data());
      points.for_each_set(groups[i].keys, [&](std::uint32_t set, std::uint32_t count) {
        add_entries(entries_of(i), count, matches[set]);
      });
    }
  }

  void add_entries(std::span<const Entry> entries, std::uint32_t count, Matches& matches) const {
    if (entries.empty()) return;
    const std::size_t row = entries[0].count;
    const int sets = matches.size();
    const auto limit = static_cast<std::uint8_t>(std::min(count, 255U));
    const auto add_each = [&]<typename Count>(Count* counts) {
      for (const Entry entry : entries) {
        if (std::cmp_greater_equal(entry.set, sets)) break;
        counts[entry.set] += static_cast<Count>(std::min(entry.count, count));
      }
    };
    if (entries[0].set == kByteRow) {
      simd::loops().add_least_bytes(byte_rows_[row], limit, sets, matches.bytes(limit));
    } else if (entries[0].set == kFloatRow) {
      simd::loops().add_least_floats(float_rows_[row], static_cast<float>(count), sets,
                                     matches.counts());
    } else {
      count < 16 ? add_each(matches.bytes(limit)) : add_each(matches.counts());
    }
  }

  Index first_step_;
  std::size_t set_count_;
  std::vector<float> gains_;
  std::vector<Step> steps_;
  CountRows<std::uint8_t> byte_rows_;
  CountRows<float> float_rows_;
};

PyramidMatch::PyramidMatch(const Bins& bins, std::span<const PathsView> references)
    : gains_(bins.gains()), inverse_roots_(std::ssize(references)), trees_(bins.trees()) {
  require(!trees_.empty() && !gains_.empty(), "bins need a tree and a level");
  require_paths(references);
  std::ranges::transform(references, inverse_roots_.begin(), inverse_root);
  parallel_for(trees_.size(), [&](std::size_t tree) {
    trees_[tree] =
        std::make_unique<Tree>(references, static_cast<Index>(tree * gains_.size()), gains_);
  });
}

PyramidMatch::~PyramidMatch() = default;

void PyramidMatch::require_paths(std::span<const PathsView> sets) const {
  for (const PathsView& paths : sets) {
    require(paths.cols() == std::ssize(trees_) * std::ssize(gains_), "paths do not fit their bins");
  }
}

Matrix PyramidMatch::operator()(std::span<const PathsView> sets) const { return rows(sets, false); }

Matrix PyramidMatch::among(std::span<const PathsView> references) const {
  require(std::ssize(references) == inverse_roots_.size(), "these are not the references");
  Matrix gram = rows(references, true);
  constexpr Index kBand = 16;  // Of rows, which are then read a cache line at a time.
  parallel_for((gram.rows() + kBand - 1) / kBand, [&](std::size_t band) {
    const Index first = static_cast<Index>(band) * kBand;
    for (Index column = first + 1; column < gram.cols(); ++column) {
      for (Index row = first; row < std::min(first + kBand, column); ++row)
        gram(row, column) = gram.transpose()(row, column);
    }
  });
  return gram;
}

Matrix PyramidMatch::rows(std::span<const PathsView> sets, bool lower_triangle) const {
  require_paths(sets);
  Matrix out(std::ssize(sets), inverse_roots_.size());
  const float total = std::reduce(gains_.begin(), gains_.end()) * static_cast<float>(trees_.size());
  const Index count = out.rows();
  const Index block = std::clamp<Index>(count / thread_count() / 4, 1, kMostQueriesTogether);
  // Tree by tree, so that one tree's bins stay in the cache.
  for (const auto& tree : trees_) {
    parallel_for((count + block - 1) / block, [&](std::size_t index) {
      const Index first = static_cast<Index>(index) * block, end = std::min(first + block, count);
      auto sums = out.block(first, 0, end - first, lower_triangle ? end : out.cols());
      if (tree == trees_.front()) sums.setZero();
      tree->add_matches(sets.subspan(first, end - first), sums);
      for (Index set = first; set < end && tree == trees_.back(); ++set) {
        auto row = sums.row(set - first).array();
        row *= inverse_roots_.head(row.size()).transpose().array() * inverse_root(sets[set]);
        row /= total;
      }
    });
  }
  return out;
}

}  // namespace partwise
