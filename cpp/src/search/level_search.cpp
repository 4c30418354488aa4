#include "search/level_search.h"

#include <array>
#include <limits>

#include "simd/loops.h"

namespace partwise {
namespace {

constexpr float kNever = -std::numeric_limits<float>::infinity();

}  // namespace

LevelSearch::LevelSearch(const StarSearch& star, const Pyramid& pyramid, LevelRange range,
                         int level)
    : star_(star),
      pyramid_(pyramid),
      range_(range),
      level_(level),
      unit_(star.model().features.unit(level)) {}

Rect LevelSearch::root_positions(int component) const {
  const Size image = pyramid_.image_size();
  Rect positions = star_.filter(component, 0).positions_within(star_.padded(image, level_));
  int last_octaves = -1;
  Rect cells;
  std::size_t index = 0;
  for (const Part& part : star_.model().components[component].parts) {
    if (part.octaves_down != last_octaves) {
      last_octaves = part.octaves_down;
      cells = star_.padded(image, level_ - last_octaves * star_.model().features.interval);
    }
    const Rect anchors = star_.filter(component, ++index).positions_within(cells);
    const int factor = 1 << part.octaves_down;
    positions = intersection(positions, {ceil_divide(anchors.x1 - part.anchor_x, factor),
                                         ceil_divide(anchors.y1 - part.anchor_y, factor),
                                         ceil_divide(anchors.x2 - part.anchor_x, factor),
                                         ceil_divide(anchors.y2 - part.anchor_y, factor)});
  }
  return positions;
}

Box LevelSearch::window_box(int component, int x, int y) const {
  const Box& window = star_.model().components[component].window;
  const auto pixels = [&](int corner, double offset) { return (corner + offset) * unit_; };
  return {pixels(x, window.x1), pixels(y, window.y1), pixels(x, window.x2), pixels(y, window.y2)};
}

void LevelSearch::score_roots(int component, const Rect& positions, float floor,
                              std::vector<Window>& out) const {
  if (positions.empty()) return;
  const float offset = star_.offset(component, level_);
  const Planes scores(positions, 1, sizeof(float));
  star_.filter(component, 0).respond(pyramid_.level(level_), positions, scores);
  const simd::Loops& loops = simd::loops();
  std::vector<std::int32_t> columns(positions.width());
  for (int y = positions.y1; y < positions.y2; ++y) {
    const float* row = scores.at<float>(0, positions.x1, y);
    const int count = loops.select_above(row, positions.width(), floor - offset, columns.data());
    for (int i = 0; i < count; ++i) {
      out.push_back({positions.x1 + columns[i], y, row[columns[i]] + offset, 0});
    }
  }
}

SparseResponses& LevelSearch::responses(int level) {
  return responses_.try_emplace(level, pyramid_.level(level).planes.area()).first->second;
}

void LevelSearch::place_part(int component, std::size_t index, int step,
                             const std::vector<Window>& windows) {
  const StarModel& model = star_.model();
  const std::vector<Part>& parts = model.components[component].parts;
  const Part& part = parts[index];
  const int level = level_ - part.octaves_down * model.features.interval + step;
  if (level < range_.first - star_.depth() || level >= range_.end) return;
  const Correlator& filter = star_.filter(component, index + 1);
  const FeatureMap& map = pyramid_.level(level);
  const Rect allowed = filter.positions_within(
      intersection(star_.padded(pyramid_.image_size(), level), map.planes.area()));
  const int shift = model.max_shift;
  const auto around = [&](const Placement& anchor) {
    return intersection(Rect{anchor.x, anchor.y, anchor.x + 1, anchor.y + 1}.grown(shift, shift),
                        allowed);
  };

  SparseResponses& sparse = responses(level);
  anchors_.clear();
  for (const Window& window : windows) {
    const Rect positions =
        around(anchors_.emplace_back(star_.anchor({level_, window.x, window.y}, part, step)));
    if (!positions.empty()) sparse.want(positions);
  }
  sparse.compute(filter, map);

  std::array<float, std::size_t{2} * simd::kMaxLanes> x_costs{}, y_costs{};
  for (int i = 0; i <= 2 * shift; ++i) {
    x_costs[i] = part.deformation.x_cost(static_cast<float>(shift - i));
    y_costs[i] = part.deformation.y_cost(static_cast<float>(shift - i)) +
                 part.scale_cost * static_cast<float>(step * step);
  }
  const Planes& scores = sparse.scores();
  const auto best_cell = simd::loops().best_cell;
  for (std::size_t i = 0; i < windows.size(); ++i) {
    const Rect positions = around(anchors_[i]);
    if (positions.empty()) continue;
    const float* corner = scores.at<float>(0, positions.x1, positions.y1);
    const float* x_cost = &x_costs[positions.x1 - anchors_[i].x + shift];
    const float* y_cost = &y_costs[positions.y1 - anchors_[i].y + shift];
    const int best = best_cell(corner, scores.row_stride(), y_cost, positions.height(), x_cost,
                               positions.width());
    const int row = best / 16, column = best % 16;
    const float gain = corner[row * scores.row_stride() + column] - x_cost[column] - y_cost[row];
    if (gain > gains_[i]) {
      gains_[i] = gain;
      placements_[windows[i].slot * parts.size() + index] = {level, positions.x1 + column,
                                                             positions.y1 + row};
    }
  }
}

void LevelSearch::add_parts(int component, const SearchOptions& options,
                            std::vector<Window>& windows) {
  const StarModel& model = star_.model();
  const std::vector<Part>& parts = model.components[component].parts;
  const auto drop_below = [&](float floor) {
    std::erase_if(windows, [&](const Window& window) {
      return window.margin < floor || window.margin == kNever;
    });
  };
  for (std::size_t i = 0; i < windows.size(); ++i) windows[i].slot = static_cast<int>(i);
  placements_.resize(std::max(placements_.size(), windows.size() * parts.size()));
  for (std::size_t index = 0; index < parts.size(); ++index) {
    drop_below(parts[index].cutoff - options.slack);
    if (windows.empty()) return;
    gains_.assign(windows.size(), kNever);
    for (int step = -model.scale_radius; step <= model.scale_radius; ++step) {
      place_part(component, index, step, windows);
    }
    for (std::size_t i = 0; i < windows.size(); ++i) windows[i].margin += gains_[i];
  }
  drop_below(options.floor);
}

Candidate LevelSearch::candidate(int component, const Window& window) const {
  const auto count = std::ssize(star_.model().components[component].parts);
  const auto first = placements_.begin() + window.slot * count;
  return {window_box(component, window.x, window.y),
          window.margin,
          component,
          {level_, window.x, window.y},
          {first, first + count}};
}

}  // namespace partwise
