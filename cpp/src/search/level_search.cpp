#include "search/level_search.h"

#include <array>

#include "simd/loops.h"

namespace partwise {
namespace {

Rect cell_at(const Placement& at) { return {at.x, at.y, at.x + 1, at.y + 1}; }

/// Appends the `positions` at which the response and the offset reach `min_margin`.
void select(const Correlator& filter, const FeatureMap& map, const Rect& positions, float offset,
            float min_margin, std::vector<LevelSearch::Window>& out) {
  if (positions.empty()) return;
  const simd::Loops& loops = simd::loops();
  std::vector<std::int32_t> columns(positions.width());
  // A band at a time, so that its responses are still in the cache.
  for (int top = positions.y1; top < positions.y2; top += loops.tile_rows) {
    const Rect band = {positions.x1, top, positions.x2,
                       std::min(top + loops.tile_rows, positions.y2)};
    const Planes scores(band, 1, sizeof(float));
    filter.respond(map, band, scores);
    for (int y = band.y1; y < band.y2; ++y) {
      const float* row = scores.at<float>(0, band.x1, y);
      const int count = loops.select_above(row, band.width(), min_margin - offset, columns.data());
      for (int i = 0; i < count; ++i)
        out.push_back({band.x1 + columns[i], y, row[columns[i]] + offset, 0});
    }
  }
}

}  // namespace

LevelSearch::LevelSearch(const StarSearch& star, const Pyramid& pyramid, LevelRange range,
                         int level)
    : star_(star),
      pyramid_(pyramid),
      range_(range),
      level_(level),
      rigid_(star.is_rigid(range, level)),
      unit_(star.model().features.unit(level)) {}

Rect LevelSearch::root_positions(int component) const {
  const Size image = pyramid_.image_size();
  Rect positions = star_.filter(component, 0).positions_within(star_.padded(image, level_));
  if (rigid_) return positions;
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

void LevelSearch::score_roots(int component, const Rect& positions, float min_margin,
                              std::vector<Window>& out) const {
  select(star_.root_filter(component, rigid_), pyramid_.level(level_), positions,
         star_.offset(component, level_, rigid_), min_margin, out);
}

void LevelSearch::screen_roots(int component, const Rect& roots, float min_margin,
                               std::vector<Window>& out) {
  const Component& own = star_.model().components[component];
  const Rect positions = intersection(roots, root_positions(component));
  if (positions.empty() || !own.screen) return;
  const FeatureMap& map = pyramid_.level(level_);
  if (!reduced_) {
    const Rect read = {roots.x1, roots.y1, roots.x2 + star_.reach().x2,
                       roots.y2 + star_.reach().y2};
    reduced_ = reduce_cells(map, intersection(read, map.planes.area()), star_.model().screen_basis);
  }
  const Correlator* screen = star_.screen(component);
  const float least = rigid_ && own.rigid ? min_margin - own.rigid->bias - own.rigid->screen_offset
                                          : own.screen->gate;
  if (screened_by_ != std::pair(screen, least)) {
    screened_by_ = {screen, least};
    screened_.clear();
    Rect wanted = positions;
    const auto count = std::ssize(star_.model().components);
    for (int next = component + 1; next < count && star_.screen(next) == screen; ++next) {
      wanted = hull(wanted, intersection(roots, root_positions(next)));
    }
    select(*screen, *reduced_, wanted, 0, least, screened_);
  }
  SparseResponses& sparse = responses(level_);
  const std::size_t first = out.size();
  for (const Window& window : screened_) {
    if (!positions.contains(window.x, window.y)) continue;
    sparse.request(cell_at({level_, window.x, window.y}));
    out.push_back(window);
  }
  sparse.compute(star_.root_filter(component, rigid_), map);
  const float offset = star_.offset(component, level_, rigid_);
  for (Window& window : std::span(out).subspan(first)) {
    window.margin = *sparse.scores().at<float>(0, window.x, window.y) + offset;
  }
  std::erase_if(out, [&](const Window& window) { return window.margin < min_margin; });
}

SparseResponses& LevelSearch::responses(int level) {
  auto found = responses_.find(level);
  if (found == responses_.end()) {
    const Rect described = pyramid_.spec().described(pyramid_.image_size(), level);
    found = responses_.try_emplace(level, pyramid_.level(level).planes.area(), described).first;
  }
  return found->second;
}

void LevelSearch::place_part(int component, std::size_t index, int step,
                             const SearchOptions& options, const std::vector<Window>& windows) {
  const StarModel& model = star_.model();
  const std::vector<Part>& parts = model.components[component].parts;
  const Part& part = parts[index];
  const int level = level_ - part.octaves_down * model.features.interval + step;
  if (level < range_.finest || level >= range_.end) return;
  const Correlator& filter = star_.filter(component, index + 1);
  const FeatureMap& map = pyramid_.level(level);
  const Rect cells = intersection(star_.padded(pyramid_.image_size(), level), map.planes.area());
  const PartLevel here = {filter,
                          map,
                          level,
                          filter.positions_within(cells),
                          part.deformation,
                          part.scale_cost * static_cast<float>(step * step)};

  anchors_.resize(windows.size());
  std::ranges::transform(windows, anchors_.begin(), [&](const Window& window) {
    return star_.anchor({level_, window.x, window.y}, part, step);
  });
  best_.assign(windows.size(), {0, 0, kNever});
  if (options.exhaustive || model.max_shift > kDirectReach) {
    place_by_transform(here);
  } else {
    place_directly(here);
  }
  for (std::size_t i = 0; i < windows.size(); ++i) {
    if (best_[i].gain > gains_[i]) {
      gains_[i] = best_[i].gain;
      placements_[windows[i].slot * parts.size() + index] = {level, best_[i].x, best_[i].y};
    }
  }
}

void LevelSearch::place_by_transform(const PartLevel& part) {
  const int reach = star_.model().max_shift;
  Rect anchors;
  for (const Placement& anchor : anchors_) anchors = hull(anchors, cell_at(anchor));
  const Rect reachable = intersection(anchors.grown(reach, reach), part.allowed);
  if (reachable.empty()) return;
  // On another level than its own, a part's anchor may lie where the part may not.
  const Rect area = hull(anchors, reachable);
  const Planes responses(area, 1, sizeof(float));
  Eigen::Map<Matrix> scores(responses.at<float>(0, area.x1, area.y1), area.height(), area.width());
  scores.setConstant(kNever);
  part.filter.respond(part.map, reachable, responses);
  const Placements best = distance_transform(scores, part.cost, reach);
  for (std::size_t i = 0; i < anchors_.size(); ++i) {
    const int x = anchors_[i].x - area.x1, y = anchors_[i].y - area.y1;
    best_[i] = {area.x1 + best.x(y, x), area.y1 + best.y(y, x),
                best.scores(y, x) - part.scale_cost};
  }
}

void LevelSearch::place_directly(const PartLevel& part) {
  const int reach = star_.model().max_shift;
  const auto around = [&](const Placement& anchor) {
    return intersection(cell_at(anchor).grown(reach, reach), part.allowed);
  };
  SparseResponses& sparse = responses(part.level);
  for (const Placement& anchor : anchors_) {
    if (const Rect positions = around(anchor); !positions.empty()) sparse.request(positions);
  }
  sparse.compute(part.filter, part.map);

  std::array<float, std::size_t{2} * simd::kMaxLanes> x_costs{}, y_costs{};
  for (int i = 0; i <= 2 * reach; ++i) {
    x_costs[i] = part.cost.x_cost(static_cast<float>(reach - i));
    y_costs[i] = part.cost.y_cost(static_cast<float>(reach - i)) + part.scale_cost;
  }
  const Planes& scores = sparse.scores();
  const auto best_cell = simd::loops().best_cell;
  for (std::size_t i = 0; i < anchors_.size(); ++i) {
    const Rect positions = around(anchors_[i]);
    if (positions.empty()) continue;
    const float* corner = scores.at<float>(0, positions.x1, positions.y1);
    const float* x_cost = &x_costs[positions.x1 - anchors_[i].x + reach];
    const float* y_cost = &y_costs[positions.y1 - anchors_[i].y + reach];
    const int best = best_cell(corner, scores.row_stride(), y_cost, positions.height(), x_cost,
                               positions.width());
    const int row = best / 16, column = best % 16;
    best_[i] = {positions.x1 + column, positions.y1 + row,
                corner[row * scores.row_stride() + column] - x_cost[column] - y_cost[row]};
  }
}

void LevelSearch::add_parts(int component, const SearchOptions& options,
                            std::vector<Window>& windows) {
  const StarModel& model = star_.model();
  const std::vector<Part>& parts = model.components[component].parts;
  const auto drop_below = [&](float min_margin) {
    std::erase_if(windows, [&](const Window& window) {
      return window.margin < min_margin || window.margin == kNever;
    });
  };
  for (std::size_t i = 0; i < windows.size(); ++i) windows[i].slot = static_cast<int>(i);
  if (rigid_) return drop_below(options.min_margin);
  placements_.resize(std::max(placements_.size(), windows.size() * parts.size()));
  for (std::size_t index = 0; index < parts.size(); ++index) {
    drop_below(options.prune ? parts[index].cutoff : kNever);
    if (windows.empty()) return;
    gains_.assign(windows.size(), kNever);
    for (int step = -model.scale_radius; step <= model.scale_radius; ++step) {
      place_part(component, index, step, options, windows);
    }
    for (std::size_t i = 0; i < windows.size(); ++i) windows[i].margin += gains_[i];
  }
  drop_below(options.min_margin);
}

Candidate LevelSearch::candidate(int component, const Window& window) const {
  const std::vector<Part>& parts = star_.model().components[component].parts;
  Candidate found = {.box = window_box(component, window.x, window.y),
                     .margin = window.margin,
                     .component = component,
                     .root = {level_, window.x, window.y},
                     .rigid = rigid_};
  found.parts.reserve(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    found.parts.push_back(rigid_ ? star_.anchor(found.root, parts[i], 0)
                                 : placements_[window.slot * parts.size() + i]);
  }
  return found;
}

}  // namespace partwise
