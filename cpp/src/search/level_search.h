#pragma once

#include <map>
#include <vector>

#include "partwise/search.h"
#include "search/sparse_responses.h"

namespace partwise {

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

  /// Appends the windows among `positions` whose root, bias and prior reach `floor`.
  void score_roots(int component, const Rect& positions, float floor,
                   std::vector<Window>& out) const;
  /// Adds the parts, and removes the windows that fall short on the way or at the end.
  void add_parts(int component, const SearchOptions& options, std::vector<Window>& windows);
  /// For a window that came out of the last add_parts.
  [[nodiscard]] Candidate candidate(int component, const Window& window) const;

 private:
  void place_part(int component, std::size_t index, int step, const std::vector<Window>& windows);
  SparseResponses& responses(int level);

  const StarSearch& star_;
  const Pyramid& pyramid_;
  LevelRange range_;
  int level_;
  double unit_;
  std::map<int, SparseResponses> responses_;
  std::vector<Placement> placements_, anchors_;
  std::vector<float> gains_;
};

}  // namespace partwise
