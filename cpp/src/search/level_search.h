#pragma once

#include <map>
#include <vector>

#include "partwise/search.h"
#include "search/sparse_responses.h"

namespace partwise {

inline constexpr float kNever = -std::numeric_limits<float>::infinity();

/// The widest reach for which the pruned search takes each window's maximum directly. It has so few
/// windows left that transforming the whole map costs more.
inline constexpr int kDirectReach = 7;

/// Scores one component at a time on one root level: first its root, then part after part for the
/// windows that are still in the running.
class LevelSearch {
 public:
  struct Window {
    int x, y;
    float margin;
    int slot;  ///< Of its placements.
  };

  LevelSearch(const StarSearch& star, const Pyramid& pyramid, LevelRange range, int level);

  /// The positions at which the component's root fits, and its parts' anchors lie on their maps.
  [[nodiscard]] Rect root_positions(int component) const;
  [[nodiscard]] Box window_box(int component, int x, int y) const;

  /// Appends the windows among `positions` whose root, bias and prior reach `min_margin`.
  void score_roots(int component, const Rect& positions, float min_margin,
                   std::vector<Window>& out) const;
  /// The same for the windows among `roots` that fit and pass the screen. All calls must give the
  /// same `roots`.
  void screen_roots(int component, const Rect& roots, float min_margin, std::vector<Window>& out);
  /// Adds the parts, and removes the windows that fall short on the way or at the end.
  void add_parts(int component, const SearchOptions& options, std::vector<Window>& windows);
  /// For a window that came out of the last add_parts.
  [[nodiscard]] Candidate candidate(int component, const Window& window) const;

 private:
  /// One part on one level, with the positions at which its filter lies on the map.
  struct PartLevel {
    const Correlator& filter;
    const FeatureMap& map;
    int level;
    Rect allowed;
    Deformation cost;
    float scale_cost;
  };
  /// A part's best place for one anchor, and its response there less the cost of getting there.
  struct Best {
    int x, y;
    float gain;
  };

  void place_part(int component, std::size_t index, int step, const SearchOptions& options,
                  const std::vector<Window>& windows);
  /// Each of these two fills `best_` for `anchors_`.
  void place_by_transform(const PartLevel& part);
  void place_directly(const PartLevel& part);
  SparseResponses& responses(int level);

  const StarSearch& star_;
  const Pyramid& pyramid_;
  LevelRange range_;
  int level_;
  bool rigid_;
  double unit_;
  std::map<int, SparseResponses> responses_;
  std::vector<Placement> placements_, anchors_;
  std::optional<FeatureMap> reduced_;
  std::pair<const Correlator*, float> screened_by_;
  std::vector<Window> screened_;
  std::vector<Best> best_;
  std::vector<float> gains_;
};

}  // namespace partwise
