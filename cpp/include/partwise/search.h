// The linear stage: where a star model's root and parts fit best.
//
//   margin = bias + scale prior + root . features
//            + sum over parts of max over placements (part . features - cost of moving there)
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "partwise/correlation.h"
#include "partwise/model.h"

namespace partwise {

/// Where a filter's top-left cell lies.
struct Placement {
  int level = 0, x = 0, y = 0;
};

struct Candidate {
  Box box;  ///< In pixels; it may reach beyond the image.
  float margin = 0;
  int component = 0;
  Placement root;
  std::vector<Placement> parts;
  bool rigid = false;           ///< It was scored by the rigid filter, and its parts lie at rest.
  int label = 0;                ///< Within its family.
  std::vector<float> evidence;  ///< As for a Detection.
};

/// The levels from `first` up to, and not including, `end`.
struct LevelRange {
  int first = 0, end = 0;
  int finest = 0;  ///< That has features. A root whose parts would lie below it is rigid.
};

struct SearchOptions {
  float min_margin = -1;  ///< The least margin of a candidate.
  /// Place parts by the distance transform, however short their reach. It prunes nothing.
  bool exhaustive = false;
  bool prune = !exhaustive;  ///< Drop the windows that fall below a part's cutoff, as a cascade.
  /// Of each component on each level, only so many of the best become candidates.
  std::size_t most = std::numeric_limits<std::size_t>::max();
};

/// A star model, ready to run. All methods may be called from many threads.
class StarSearch {
 public:
  explicit StarSearch(StarModel model);

  [[nodiscard]] const StarModel& model() const { return model_; }

  /// The root levels for objects whose size, sqrt(width * height), lies between the two. Without
  /// `min_size` they start at the model's first level, or below it for a small image. `whole` is
  /// the size of the image that this one was cut or rotated from, if any.
  [[nodiscard]] LevelRange levels(Size image, std::optional<float> min_size = {},
                                  std::optional<float> max_size = {},
                                  std::optional<Size> whole = {}) const;
  /// All cells of a level that a filter may cover.
  [[nodiscard]] Rect padded(Size image, int level) const;
  /// Levels between a root and its finest part at rest.
  [[nodiscard]] int depth() const { return depth_; }
  /// The root cells, from a root's corner, within which all its filters lie.
  [[nodiscard]] const Rect& reach() const { return reach_; }
  [[nodiscard]] bool is_rigid(LevelRange range, int level) const {
    return level - depth_ < range.finest;
  }
  /// Adds the cells that searching `roots` of `level` reads, and `context` root cells around them.
  void add_areas(Size image, LevelRange range, int level, const Rect& roots, int context,
                 LevelAreas& areas) const;
  /// All cells that searching `range` reads.
  [[nodiscard]] LevelAreas areas(Size image, LevelRange range) const;

  /// The best component at each position in `roots` of one level of `range`, by rows.
  [[nodiscard]] std::vector<Candidate> search(const Pyramid& pyramid, LevelRange range, int level,
                                              const Rect& roots,
                                              const SearchOptions& options) const;

  /// For each of `objects` and each component in turn, the best window among those that overlap the
  /// object by `min_overlap`, by margin + overlap_reward * overlap. Its margin is minus infinity
  /// where there is none. Overlap is that of the window clipped to the image, so that an object cut
  /// by the frame can have a whole window; unclipped, it needs 0.7 as much.
  [[nodiscard]] std::vector<Candidate> match(const Pyramid& pyramid, LevelRange range,
                                             std::span<const Box> objects, float min_overlap,
                                             float overlap_reward) const;

  /// The candidate with all its parts moved alike from their anchors, once for each displacement
  /// up to 7 cells that they may make. A part that cannot make one stays. The margins are not
  /// updated.
  [[nodiscard]] std::vector<Candidate> alternatives(const Candidate& candidate, Size image) const;

  /// The summands of a candidate's margin: the root's response, each part's, the costs of moving
  /// them negated, and the bias with the scale prior.
  [[nodiscard]] std::vector<float> summands(const Pyramid& pyramid,
                                            const Candidate& candidate) const;
  /// A component's bias and scale prior on a level.
  [[nodiscard]] float offset(int component, int level, bool rigid) const;

  /// The pixels that a filter covers.
  [[nodiscard]] Box box_of(const Placement& placement, Size filter) const;
  [[nodiscard]] Box part_box(const Candidate& candidate, std::size_t part) const;
  /// Where a part rests for a root, `step` levels coarser than its own.
  [[nodiscard]] Placement anchor(const Placement& root, const Part& part, int step) const {
    const int factor = 1 << part.octaves_down;
    const Placement rest = {root.level - part.octaves_down * model_.features.interval,
                            root.x * factor + part.anchor_x, root.y * factor + part.anchor_y};
    return step == 0 ? rest : on_other_level(rest, part, step);
  }
  /// The correlator of the root (0) or of a part (from 1).
  [[nodiscard]] const Correlator& filter(int component, std::size_t index) const {
    return filters_[component][index];
  }
  [[nodiscard]] const Correlator& root_filter(int component, bool rigid) const {
    return rigid ? filters_[component].back() : filters_[component].front();
  }
  /// Null if it has none. Neighbours whose screens are equal, as mirror images' may be, share one.
  [[nodiscard]] const Correlator* screen(int component) const { return screens_[component].get(); }

 private:
  [[nodiscard]] Placement on_other_level(const Placement& rest, const Part& part, int step) const;

  StarModel model_;
  std::vector<std::vector<Correlator>> filters_;
  std::vector<std::shared_ptr<const Correlator>> screens_;
  int depth_ = 0;
  Rect reach_;
};

}  // namespace partwise
