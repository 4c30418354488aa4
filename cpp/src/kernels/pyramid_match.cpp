#include "partwise/pyramid_match.h"

#include <array>
#include <cmath>
#include <numeric>

#include "partwise/runtime.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {
namespace {

using Eigen::Index;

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

/// Gives each key the code `code_at(item)`, and calls visit(code, keys) for each code in order.
template <typename CodeAt, typename Visit>
void for_each_child(std::span<Keyed> keys, std::vector<Keyed>& scratch, CodeAt code_at,
                    Visit visit) {
  for (Keyed& key : keys) key = Keyed{code_at(item_of(key))} << 32 | item_of(key);
  sort_by_code(keys, scratch);
  for (std::size_t first = 0, end = 0; first < keys.size(); first = end) {
    const std::uint32_t code = code_of(keys[first]);
    while (end < keys.size() && code_of(keys[end]) == code) ++end;
    if (code != kOutside) visit(code, keys.subspan(first, end - first));
  }
}

}  // namespace

/// The occupied bins of one tree. A bin is found by descent from its parent, never by a hash of its
/// place, so no two bins can be taken for each other.
class PyramidMatch::Tree {
 public:
  Tree(std::span<const PathsView> sets, Index first_step, const std::vector<float>& gains)
      : first_step_(first_step), set_count_(sets.size()), gains_(gains), steps_(gains.size()) {
    Builder builder;
    for (std::size_t set = 0; set < sets.size(); ++set) {
      builder.owners.resize(builder.owners.size() + sets[set].rows(), set);
    }
    require(builder.owners.size() < kOutside, "the sets hold too many points");
    builder.paths.resize(std::ssize(builder.owners), std::ssize(gains));
    Index row = 0;
    for (const PathsView& paths : sets) {
      builder.paths.middleRows(row, paths.rows()) = paths.middleCols(first_step, std::ssize(gains));
      row += paths.rows();
    }
    std::vector<Keyed> keys(builder.owners.size());
    std::iota(keys.begin(), keys.end(), 0);
    grow(builder, 0, keys);
    for (std::size_t step = 0; step < steps_.size(); ++step) close_bin(step);
  }

  /// Adds the raw match of `paths` with each reference to `sums`.
  void add_matches(const PathsView& paths, float* sums) const {
    Query query = {paths, sums, {}};
    std::vector<Keyed> keys(paths.rows());
    std::iota(keys.begin(), keys.end(), 0);
    descend(query, 0, 0, steps_[0].codes.size(), keys);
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
  struct Builder {
    Paths paths;
    std::vector<std::uint32_t> owners;
    std::vector<Keyed> scratch;
  };
  struct Query {
    const PathsView& paths;
    float* sums;
    std::vector<Keyed> scratch;
  };

  // An entry of these "sets" stands for a whole row, whose number is its count.
  static constexpr std::uint32_t kByteRow = kOutside, kFloatRow = kOutside - 1;
  static constexpr std::size_t kRowShare = 24;

  void close_bin(std::size_t step) {
    const std::size_t children = step + 1 < steps_.size() ? steps_[step + 1].codes.size() : 0;
    steps_[step].bins.push_back({static_cast<std::uint32_t>(children),
                                 static_cast<std::uint32_t>(steps_[step].entries.size())});
  }

  void grow(Builder& builder, std::size_t step, std::span<Keyed> keys) {
    const auto code_at = [&](Index point) {
      return builder.paths(point, static_cast<Index>(step));
    };
    for_each_child(keys, builder.scratch, code_at, [&](std::uint32_t code, std::span<Keyed> own) {
      steps_[step].codes.push_back(code);
      close_bin(step);
      if (gains_[step] > 0) count_sets(builder.owners, own, steps_[step].entries);
      if (step + 1 < steps_.size()) grow(builder, step + 1, own);
    });
  }

  void count_sets(const std::vector<std::uint32_t>& owners, std::span<const Keyed> keys,
                  std::vector<Entry>& entries) {
    const std::size_t first = entries.size();
    std::uint32_t most = 0;
    for (const Keyed key : keys) {
      const std::uint32_t set = owners[item_of(key)];
      if (entries.size() == first || entries.back().set != set) entries.push_back({set, 0});
      most = std::max(most, ++entries.back().count);
    }
    if ((entries.size() - first) * kRowShare < set_count_ + 100) return;
    const auto to_row = [&]<typename Count>(std::vector<Count>& rows, std::uint32_t kind) {
      const std::size_t start = rows.size();
      rows.resize(start + set_count_);
      for (const Entry& entry : std::span(entries).subspan(first)) {
        rows[start + entry.set] = static_cast<Count>(entry.count);
      }
      entries.resize(first);
      entries.push_back({kind, static_cast<std::uint32_t>(start / set_count_)});
    };
    most < 256 ? to_row(byte_rows_, kByteRow) : to_row(float_rows_, kFloatRow);
  }

  void descend(Query& query, std::size_t step, std::size_t first, std::size_t end,
               std::span<Keyed> keys) const {
    const Step& here = steps_[step];
    const auto code_at = [&](Index point) {
      return query.paths(point, first_step_ + static_cast<Index>(step));
    };
    const std::uint32_t* next = here.codes.data() + first;
    const std::uint32_t* last = here.codes.data() + end;
    for_each_child(keys, query.scratch, code_at, [&](std::uint32_t code, std::span<Keyed> own) {
      next = std::lower_bound(next, last, code);
      if (next == last || *next != code) return;
      const Bin* bin = &here.bins[next - here.codes.data()];
      add_entries(std::span(here.entries)
                      .subspan(bin[0].first_entry, bin[1].first_entry - bin[0].first_entry),
                  static_cast<std::uint32_t>(own.size()), gains_[step], query.sums);
      if (step + 1 < steps_.size())
        descend(query, step + 1, bin[0].first_child, bin[1].first_child, own);
    });
  }

  void add_entries(std::span<const Entry> entries, std::uint32_t count, float gain,
                   float* sums) const {
    if (entries.empty()) return;
    const int sets = static_cast<int>(set_count_);
    const std::size_t row = entries[0].count * set_count_;
    if (entries[0].set == kByteRow) {
      simd::loops().add_least_bytes(&byte_rows_[row], static_cast<float>(count), gain, sets, sums);
    } else if (entries[0].set == kFloatRow) {
      simd::loops().add_least_floats(&float_rows_[row], static_cast<float>(count), gain, sets,
                                     sums);
    } else {
      for (const Entry& entry : entries) {
        sums[entry.set] += gain * static_cast<float>(std::min(entry.count, count));
      }
    }
  }

  Index first_step_;
  std::size_t set_count_;
  std::vector<float> gains_;
  std::vector<Step> steps_;
  std::vector<std::uint8_t> byte_rows_;
  std::vector<float> float_rows_;
};

PyramidMatch::PyramidMatch(const Bins& bins, std::span<const PathsView> references)
    : gains_(bins.gains()), inverse_roots_(std::ssize(references)), trees_(bins.trees()) {
  require(!trees_.empty() && !gains_.empty(), "bins need a tree and a level");
  require_paths(references);
  for (Index set = 0; set < inverse_roots_.size(); ++set) {
    inverse_roots_[set] =
        1 / std::sqrt(static_cast<float>(std::max<Index>(references[set].rows(), 1)));
  }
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

Matrix PyramidMatch::operator()(std::span<const PathsView> sets) const {
  require_paths(sets);
  Matrix out = Matrix::Zero(std::ssize(sets), inverse_roots_.size());
  // Tree by tree, so that one tree's bins stay in the cache.
  for (const auto& tree : trees_) {
    parallel_for(sets.size(), [&](std::size_t set) {
      tree->add_matches(sets[set], out.row(static_cast<Index>(set)).data());
    });
  }
  const float total = std::reduce(gains_.begin(), gains_.end()) * static_cast<float>(trees_.size());
  for (Index set = 0; set < out.rows(); ++set) {
    const float root = std::sqrt(static_cast<float>(std::max<Index>(sets[set].rows(), 1)));
    out.row(set).array() *= inverse_roots_.transpose().array() / (total * root);
  }
  return out;
}

}  // namespace partwise
