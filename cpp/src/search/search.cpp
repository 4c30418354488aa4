#include "partwise/search.h"

#include <cmath>
#include <tuple>

#include "runtime/require.h"
#include "search/level_search.h"

namespace partwise {
namespace {

/// In pixels. A small image may also be a cut from a large one, and smaller objects show no shape.
constexpr double kLeastProportionalSize = 8;

/// The root positions whose window could overlap `object` by `min_overlap`.
Rect positions_near(const Box& object, const Box& window, double unit, float min_overlap) {
  const double width = window.width() * unit, height = window.height() * unit;
  const double shared = min_overlap / (1 + min_overlap) * (width * height + object.area());
  const double most_x = std::min(width, object.width());
  const double most_y = std::min(height, object.height());
  if (most_x * most_y < shared || shared <= 0) return {};
  const double least_x = shared / most_y, least_y = shared / most_x;
  return {static_cast<int>(std::ceil((object.x1 + least_x) / unit - window.x2)),
          static_cast<int>(std::ceil((object.y1 + least_y) / unit - window.y2)),
          static_cast<int>(std::floor((object.x2 - least_x) / unit - window.x1)) + 1,
          static_cast<int>(std::floor((object.y2 - least_y) / unit - window.y1)) + 1};
}

}  // namespace

StarSearch::StarSearch(StarModel model) : model_(std::move(model)) {
  model_.validate();
  const Filter* last = nullptr;
  for (const Component& component : model_.components) {
    std::vector<Correlator>& filters = filters_.emplace_back();
    filters.emplace_back(component.root);
    Rect covered = Rect::of(component.root.size);
    for (const Part& part : component.parts) {
      filters.emplace_back(part.filter);
      depth_ = std::max(depth_, part.octaves_down * model_.features.interval);
      const int factor = 1 << part.octaves_down;
      covered =
          hull(covered, {floor_divide(part.anchor_x, factor), floor_divide(part.anchor_y, factor),
                         ceil_divide(part.anchor_x + part.filter.size.width, factor),
                         ceil_divide(part.anchor_y + part.filter.size.height, factor)});
    }
    if (const std::optional<Rigid>& rigid = component.rigid) filters.emplace_back(rigid->filter);
    const std::optional<Screen>& own = component.screen;
    const Filter* screen = own ? &own->filter : nullptr;
    if (screen == nullptr) {
      screens_.emplace_back();
    } else if (last != nullptr && last->size == screen->size && last->weights == screen->weights) {
      screens_.push_back(screens_.back());
    } else {
      screens_.push_back(std::make_shared<Correlator>(*screen));
    }
    last = screen;
    reach_ = hull(reach_, covered);
  }
}

LevelRange StarSearch::levels(Size image, std::optional<float> min_size,
                              std::optional<float> max_size, std::optional<Size> whole) const {
  const FeatureSpec& spec = model_.features;
  double mean_log_area = 0;
  for (const Component& component : model_.components) {
    mean_log_area += std::log2(component.window.area()) / static_cast<double>(filters_.size());
  }
  const auto level_of = [&](double cell_pixels) {
    return spec.interval * std::log2(cell_pixels / spec.unit(0));
  };
  const double window_side = std::exp2(mean_log_area / 2);
  const double shorter = std::min(image.width, image.height);
  LevelRange range = {model_.chosen_level.value_or(model_.first_level),
                      1 + static_cast<int>(std::floor(level_of(shorter / model_.min_cells)))};
  if (spec.fine_octaves > 0)
    range.end = std::max(range.end, spec.interval);  // As voc-release5 does.
  if (min_size) {
    require_within("min_size", *min_size, 1, kMaxImageSide);
    range.first = static_cast<int>(std::lround(level_of(*min_size / window_side)));
  } else if (const double side = std::sqrt(whole.value_or(image).box().area());
             side < model_.image_side) {
    const double unit = std::max(spec.unit(range.first) * side / model_.image_side,
                                 kLeastProportionalSize / window_side);
    range.first = std::min(range.first, static_cast<int>(std::lround(level_of(unit))));
  }
  range.finest = range.first - depth_;
  if (model_.components[0].rigid) {
    range.finest = std::max(range.finest, std::min(range.first, model_.first_level));
  }
  if (max_size) {
    require_within("max_size", *max_size, min_size.value_or(1), 1e9);
    range.end =
        std::min(range.end, 1 + static_cast<int>(std::lround(level_of(*max_size / window_side))));
  }
  const Size finest = spec.grid(image, range.finest);
  require(static_cast<double>(finest.width) * finest.height <= 4e9, "objects of ",
          std::round(window_side * spec.unit(range.first)),
          " pixels are too small to look for in an ", "image of ", image.width, "x", image.height,
          "; raise min_size");
  const double unit = spec.unit(range.first);
  const bool fits = std::ranges::any_of(model_.components, [&](const Component& component) {
    return component.window.width() * unit <= image.width + unit / 2 &&
           component.window.height() * unit <= image.height + unit / 2;
  });
  if (!fits) range.end = range.first;
  return range;
}

Rect StarSearch::padded(Size image, int level) const {
  return Rect::of(model_.features.grid(image, level))
      .grown(model_.padding.width, model_.padding.height);
}

void StarSearch::add_areas(Size image, LevelRange range, int level, const Rect& roots, int context,
                           LevelAreas& areas) const {
  const Rect cells =
      Rect{roots.x1 + reach_.x1, roots.y1 + reach_.y1, roots.x2 + reach_.x2, roots.y2 + reach_.y2}
          .grown(context, context);
  const int first =
      is_rigid(range, level) ? level : std::max(level - model_.scale_radius - depth_, range.finest);
  const int end = std::min(level + model_.scale_radius + 1, range.end);
  for (int other = first; other < end; ++other) {
    const double factor = std::exp2(static_cast<double>(level - other) / model_.features.interval);
    const auto there = [&](int position) {
      return static_cast<int>(std::floor(position * factor));
    };
    const int slack = model_.max_shift + 2;
    const Rect needed =
        intersection(Rect{there(cells.x1), there(cells.y1), there(cells.x2), there(cells.y2)}.grown(
                         slack, slack),
                     padded(image, other));
    if (!needed.empty()) areas[other] = hull(areas[other], needed);
  }
}

LevelAreas StarSearch::areas(Size image, LevelRange range) const {
  LevelAreas areas;
  for (int level = range.finest; level < range.end && range.first < range.end; ++level) {
    areas[level] = padded(image, level);
  }
  return areas;
}

std::vector<Candidate> StarSearch::search(const Pyramid& pyramid, LevelRange range, int level,
                                          const Rect& roots, const SearchOptions& options) const {
  LevelSearch search(*this, pyramid, range, level);
  std::vector<Candidate> found;
  std::vector<LevelSearch::Window> windows;
  for (int component = 0; component < std::ssize(model_.components); ++component) {
    const std::vector<Part>& parts = model_.components[component].parts;
    windows.clear();
    float least = options.min_margin;
    if (!parts.empty() && !is_rigid(range, level)) least = options.prune ? parts[0].cutoff : kNever;
    if (options.prune && screen(component) != nullptr) {
      search.screen_roots(component, roots, least, windows);
    } else {
      search.score_roots(component, intersection(roots, search.root_positions(component)), least,
                         windows);
    }
    search.add_parts(component, options, windows);
    if (windows.size() > options.most) {
      const auto end = windows.begin() + static_cast<std::ptrdiff_t>(options.most);
      std::ranges::nth_element(windows, end, {}, [](const LevelSearch::Window& window) {
        return std::tuple(-window.margin, window.y, window.x);
      });
      windows.erase(end, windows.end());
    }
    for (const auto& window : windows) found.push_back(search.candidate(component, window));
  }
  std::ranges::sort(found, {}, [](const Candidate& candidate) {
    return std::tuple(candidate.root.y, candidate.root.x, -candidate.margin, candidate.component);
  });
  const auto same_place = [](const Candidate& a, const Candidate& b) {
    return a.root.y == b.root.y && a.root.x == b.root.x;
  };
  found.erase(std::unique(found.begin(), found.end(), same_place), found.end());
  return found;
}

std::vector<Candidate> StarSearch::match(const Pyramid& pyramid, LevelRange range,
                                         std::span<const Box> objects, float min_overlap,
                                         float overlap_reward) const {
  const std::size_t components = model_.components.size();
  std::vector<Candidate> best(objects.size() * components, Candidate{.margin = kNever});
  std::vector<float> best_values(best.size(), kNever);
  std::vector<LevelSearch::Window> windows;
  std::vector<std::pair<std::size_t, float>> owners;
  const Box frame = pyramid.image_size().box();
  for (int level = range.first; level < range.end; ++level) {
    LevelSearch search(*this, pyramid, range, level);
    for (int component = 0; component < std::ssize(model_.components); ++component) {
      const Rect possible = search.root_positions(component);
      windows.clear();
      owners.clear();
      for (std::size_t object = 0; object < objects.size(); ++object) {
        const Rect near = positions_near(objects[object], model_.components[component].window,
                                         model_.features.unit(level), 0.7F * min_overlap);
        std::size_t kept = windows.size();
        search.score_roots(component, intersection(near, possible), kNever, windows);
        for (std::size_t i = kept; i < windows.size(); ++i) {
          const Box box = search.window_box(component, windows[i].x, windows[i].y);
          const auto shared =
              static_cast<float>(overlap(intersection(box, frame), objects[object]));
          if (shared < min_overlap) continue;
          windows[kept++] = windows[i];
          owners.emplace_back(object, shared);
        }
        windows.resize(kept);
      }
      search.add_parts(component, {.min_margin = kNever, .prune = false}, windows);
      for (const auto& window : windows) {
        const auto [object, shared] = owners[window.slot];
        const std::size_t slot = object * components + component;
        const float value = window.margin + overlap_reward * shared;
        if (value <= best_values[slot]) continue;
        best_values[slot] = value;
        best[slot] = search.candidate(component, window);
      }
    }
  }
  return best;
}

std::vector<Candidate> StarSearch::alternatives(const Candidate& candidate, Size image) const {
  const LevelRange range = levels(image);
  const std::vector<Part>& parts = model_.components[candidate.component].parts;
  const int reach = std::min(model_.max_shift, kDirectReach), side = 2 * reach + 1;
  std::vector<Candidate> all;
  for (int step = -model_.scale_radius; step <= model_.scale_radius; ++step) {
    const std::size_t first = all.size();
    all.resize(first + std::size_t{1} * side * side, candidate);
    for (std::size_t part = 0; part < parts.size(); ++part) {
      const Placement rest = anchor(candidate.root, parts[part], step);
      const Rect allowed =
          filter(candidate.component, part + 1).positions_within(padded(image, rest.level));
      if (rest.level < range.finest || rest.level >= range.end) continue;
      for (int move = 0; move < side * side; ++move) {
        const int x = rest.x + move % side - reach, y = rest.y + move / side - reach;
        if (allowed.contains(x, y)) all[first + move].parts[part] = {rest.level, x, y};
      }
    }
  }
  return all;
}

std::vector<float> StarSearch::summands(const Pyramid& pyramid, const Candidate& candidate) const {
  std::vector<float> values;
  const auto respond = [&](const Placement& at) {
    const Planes score({at.x, at.y, at.x + 1, at.y + 1}, 1, sizeof(float));
    (values.empty() ? root_filter(candidate.component, candidate.rigid)
                    : filter(candidate.component, values.size()))
        .respond(pyramid.level(at.level), score.area(), score);
    values.push_back(*score.at<float>(0, at.x, at.y));
  };
  respond(candidate.root);
  float costs = 0;
  for (const Part& part : model_.components[candidate.component].parts) {
    if (candidate.rigid) {
      values.push_back(0);
      continue;
    }
    const Placement& at = candidate.parts[values.size() - 1];
    const int step = at.level - anchor(candidate.root, part, 0).level;
    const Placement rest = anchor(candidate.root, part, step);
    costs += part.deformation.x_cost(static_cast<float>(rest.x - at.x)) +
             part.deformation.y_cost(static_cast<float>(rest.y - at.y)) +
             part.scale_cost * static_cast<float>(step * step);
    respond(at);
  }
  values.insert(values.end(),
                {-costs, offset(candidate.component, candidate.root.level, candidate.rigid)});
  return values;
}

float StarSearch::offset(int component, int level, bool rigid) const {
  const Component& own = model_.components[component];
  if (rigid && own.rigid) return own.rigid->bias;
  if (own.scale_prior.empty()) return own.bias;
  const int octave = floor_divide(level - model_.first_level, model_.features.interval);
  return own.bias +
         own.scale_prior[std::clamp(octave, 0, static_cast<int>(own.scale_prior.size()) - 1)];
}

Box StarSearch::box_of(const Placement& placement, Size filter) const {
  const double unit = model_.features.unit(placement.level);
  const auto pixels = [&](int cells) { return cells * unit; };
  return {pixels(placement.x), pixels(placement.y), pixels(placement.x + filter.width),
          pixels(placement.y + filter.height)};
}

Box StarSearch::part_box(const Candidate& candidate, std::size_t part) const {
  return box_of(candidate.parts[part], filter(candidate.component, part + 1).size());
}

Placement StarSearch::on_other_level(const Placement& rest, const Part& part, int step) const {
  // The part's centre stays where it is.
  const double scale = std::exp2(-static_cast<double>(step) / model_.features.interval);
  const auto moved = [&](int corner, int side) {
    return static_cast<int>(std::floor((corner + side / 2.0) * scale - side / 2.0 + 0.5));
  };
  return {rest.level + step, moved(rest.x, part.filter.size.width),
          moved(rest.y, part.filter.size.height)};
}

}  // namespace partwise
