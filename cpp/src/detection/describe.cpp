#include "partwise/describe.h"

#include <cmath>

#include "features/cell_sampler.h"
#include "runtime/require.h"

namespace partwise {
namespace {

using Eigen::Index;

/// Copies a grid of cells, keeping some channels, and flips it left to right if asked.
class CellCopier {
 public:
  CellCopier(const FeatureSpec& spec, int first_channel, int channels)
      : first_(first_channel), sources_(channels) {
    for (int i = 0; i < channels; ++i) sources_[i] = spec.mirrored(first_channel + i);
    const auto [low, high] = std::ranges::minmax(sources_);
    first_read_ = std::min(low, first_) / 4 * 4;
    end_read_ = ceil_divide(std::max(high + 1, first_ + channels), 4) * 4;
  }

  /// Gives what `copy` takes: only the words of channels that it needs.
  void read(const FeatureMap& map, const Rect& cells, std::uint8_t* out) const {
    map.read(cells, first_read_, end_read_, out);
  }
  [[nodiscard]] int channels_read() const { return end_read_ - first_read_; }

  template <typename Value>
  Value* copy(const Value* cells, Size size, bool flip, Value* out) const {
    for (Index y = 0; y < size.height; ++y) {
      for (int x = 0; x < size.width; ++x) {
        const Value* cell =
            cells + (y * size.width + (flip ? size.width - 1 - x : x)) * channels_read();
        if (flip) {
          for (const int source : sources_) *out++ = cell[source - first_read_];
        } else {
          out = std::copy_n(cell + (first_ - first_read_), sources_.size(), out);
        }
      }
    }
    return out;
  }

 private:
  int first_, first_read_, end_read_;
  std::vector<int> sources_;
};

/// Reads one view of cells, for one candidate after another.
class CellReader {
 public:
  CellReader(const StarSearch& star, const Pyramid& pyramid, const View& view)
      : star_(star),
        pyramid_(pyramid),
        view_(view),
        copier_(pyramid.spec(), view.first_channel, view.channels) {}

  void read(const Candidate& candidate, float* out) {
    const Box box = view_.part < 0 ? candidate.box : star_.part_box(candidate, view_.part);
    const double width = box.width() * view_.zoom, height = box.height() * view_.zoom;
    const FeatureSpec& spec = pyramid_.spec();
    const double wanted_unit = std::sqrt(width * height / (view_.size.width * view_.size.height));
    const int level = candidate.rigid ? candidate.root.level
                      : view_.part >= 0
                          ? candidate.parts[view_.part].level
                          : std::clamp(static_cast<int>(std::lround(
                                           spec.interval * std::log2(wanted_unit / spec.unit(0)))),
                                       candidate.root.level - star_.depth(), candidate.root.level);
    const double unit = spec.unit(level);
    const Rect bounds = star_.padded(pyramid_.image_size(), level);
    const Taps columns((box.centre_x() - width / 2) / unit, width / unit / view_.size.width, 0,
                       view_.size.width, bounds.x1, bounds.x2);
    const Taps rows((box.centre_y() - height / 2) / unit, height / unit / view_.size.height, 0,
                    view_.size.height, bounds.y1, bounds.y2);
    copier_.read(pyramid_.level(level), cells_read(columns, rows),
                 sampler_.input<std::uint8_t>(columns, rows, copier_.channels_read()));
    copier_.copy(sampler_.sample(columns, rows, kQuantisedOne).data(), view_.size,
                 star_.model().components[candidate.component].mirrored, out);
  }

 private:
  const StarSearch& star_;
  const Pyramid& pyramid_;
  View view_;
  CellCopier copier_;
  CellSampler sampler_;
};

void read_layout(const StarSearch& star, const Candidate& candidate, int index, float* out) {
  const Box &box = candidate.box, part = star.part_box(candidate, index);
  const double side = star.model().components[candidate.component].mirrored ? -1 : 1;
  out[0] = static_cast<float>(side * (part.centre_x() - box.centre_x()) / box.width());
  out[1] = static_cast<float>((part.centre_y() - box.centre_y()) / box.height());
  out[2] = static_cast<float>(std::log2(part.area() / box.area()) / 2);
}

}  // namespace

Index length_of(const View& view) {
  if (view.kind != View::Kind::kCells) return view.kind == View::Kind::kLayout ? 3 : 1;
  require_within("a view's width", view.size.width, 1, kMaxFilterSide);
  require_within("a view's height", view.size.height, 1, kMaxFilterSide);
  return Index{view.size.width} * view.size.height * view.channels;
}

Index description_size(const StarModel& model, std::span<const View> views) {
  const auto parts = std::ssize(model.components.front().parts);
  for (const Component& component : model.components) {
    require(std::ssize(component.parts) == parts, "components differ in their number of parts");
  }
  Index size = 0;
  for (const View& view : views) {
    require_within("a view's part", view.part, view.kind == View::Kind::kLayout ? 0 : -1,
                   static_cast<double>(parts - 1));
    require_within("a view's zoom", view.zoom, 0.1, 8);
    require_within("a view's first channel", view.first_channel, 0, model.features.channels());
    require_within("a view's channels", view.channels, 1,
                   model.features.channels() - view.first_channel);
    size += length_of(view);
  }
  return size;
}

Matrix describe(const StarSearch& star, const Pyramid& pyramid, std::span<const View> views,
                std::span<const Candidate> candidates) {
  Matrix out(std::ssize(candidates), description_size(star.model(), views));
  Index column = 0;
  for (const View& view : views) {
    CellReader cells(star, pyramid, view);
    for (Index row = 0; row < out.rows(); ++row) {
      const Candidate& candidate = candidates[row];
      float* values = &out(row, column);
      switch (view.kind) {
        case View::Kind::kCells:
          cells.read(candidate, values);
          break;
        case View::Kind::kLayout:
          read_layout(star, candidate, view.part, values);
          break;
        case View::Kind::kAspect:
          *values = static_cast<float>(std::log2(candidate.box.width() / candidate.box.height()));
          break;
        case View::Kind::kMargin:
          *values = candidate.margin;
      }
    }
    column += length_of(view);
  }
  return out;
}

WindowFeatures window_features(const StarSearch& star, const Pyramid& pyramid,
                               std::span<const Candidate> candidates) {
  if (candidates.empty()) return {};
  const int channels = pyramid.spec().channels();
  const auto weight_count = [&](const Candidate& candidate) {
    const Component& component = star.model().components[candidate.component];
    Index count = std::ssize(component.root.weights);
    if (candidate.rigid) return count;
    for (const Part& part : component.parts) count += std::ssize(part.filter.weights);
    return count;
  };
  const Index parts = candidates[0].rigid ? 0 : std::ssize(candidates[0].parts);
  WindowFeatures out = {ByteMatrix(std::ssize(candidates), weight_count(candidates[0])),
                        Matrix(std::ssize(candidates), 5 * parts)};
  const CellCopier copier(pyramid.spec(), 0, channels);
  std::vector<std::uint8_t> cells;
  for (Index row = 0; row < out.cells.rows(); ++row) {
    const Candidate& candidate = candidates[row];
    require(weight_count(candidate) == out.cells.cols() &&
                candidate.parts.size() == candidates[0].parts.size(),
            "the candidates' components differ in shape");
    const Component& component = star.model().components[candidate.component];
    std::uint8_t* next = out.cells.row(row).data();
    const auto append = [&](const Placement& at, const Filter& filter) {
      cells.resize(filter.weights.size());
      copier.read(pyramid.level(at.level),
                  {at.x, at.y, at.x + filter.size.width, at.y + filter.size.height}, cells.data());
      next = copier.copy(cells.data(), filter.size, component.mirrored, next);
    };
    append(candidate.root, component.root);
    for (Index i = 0; i < parts; ++i) {
      const Part& part = component.parts[i];
      const Placement& at = candidate.parts[i];
      append(at, part.filter);
      const int step = at.level - star.anchor(candidate.root, part, 0).level;
      const Placement rest = star.anchor(candidate.root, part, step);
      const auto dx = static_cast<float>(component.mirrored ? at.x - rest.x : rest.x - at.x);
      const auto dy = static_cast<float>(rest.y - at.y);
      out.displacements.row(row).segment<5>(5 * i) << dx * dx, dx, dy * dy, dy,
          static_cast<float>(step * step);
    }
  }
  return out;
}

}  // namespace partwise
