#include "features/backbone_map.h"

#include "features/cell_sampler.h"
#include "features/plane_pointer.h"
#include "partwise/backbone.h"
#include "partwise/runtime.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {
namespace {

constexpr int kStripRows = 32;
constexpr std::uint8_t kPadding = 64;  ///< The middle of the range, which stands for the mean.

Pixels as_planes(const BackboneMap& map, const Rect& cells, int channels) {
  Pixels out{map.size, Planes(cells, channels, 1)};
  for (int y = cells.y1; y < cells.y2; ++y) {
    const std::ptrdiff_t step = map.channels, width = cells.width();
    const std::uint8_t* row = map.data + (std::ptrdiff_t{y} * map.size.width + cells.x1) * step;
    for (int channel = 0; channel < channels; ++channel) {
      auto* plane = out.planes.at<std::uint8_t>(channel, cells.x1, y);
      for (int x = 0; x < width; ++x)
        plane[x] = std::min<std::uint8_t>(row[x * step + channel], 127);
    }
  }
  return out;
}

void fill_padding(const FeatureMap& map, const FeatureSpec& spec) {
  const int first_channel = spec.hog_channels();
  const Rect& area = map.planes.area();
  const std::ptrdiff_t values = map.planes.plane_stride() * (map.channels - first_channel);
  if (map.precision == Precision::kQuantised) {
    std::fill_n(map.planes.at<std::uint8_t>(first_channel / 4, area.x1, area.y1), values, kPadding);
  } else {
    std::fill_n(map.planes.at<float>(first_channel, area.x1, area.y1), values,
                kPadding / kQuantisedOne);
  }
}

void write_row(const Planes& line, const Rect& cells, const FeatureMap& map, int first_channel) {
  const int x = cells.x1, y = cells.y1, count = cells.width();
  const bool quantised = map.precision == Precision::kQuantised;
  for (int channel = 0; channel < line.count(); channel += quantised ? 4 : 1) {
    const float* row = line.at<float>(channel, 0, 0);
    if (quantised) {
      simd::loops().pack_words(row, line.plane_stride(), count,
                               map.planes.at<void>((first_channel + channel) / 4, x, y));
    } else {
      std::transform(row, row + count, map.planes.at<float>(first_channel + channel, x, y),
                     [](float value) { return value / kQuantisedOne; });
    }
  }
}

/// The cells of a level that have features, and the map that they come from.
struct Source {
  Source(const Pixels& image, const FeatureSpec& spec, int level, const FeatureMap& target)
      : target(&target),
        cells(intersection(target.planes.area(), spec.described(image.size, level))),
        map(&nearest_map(image, spec.unit(level))),
        step_x(spec.unit(level) * map->size.width / image.size.width),
        step_y(spec.unit(level) * map->size.height / image.size.height) {}

  [[nodiscard]] Taps columns() const { return {0, step_x, cells.x1, cells.x2, 0, map->size.width}; }
  [[nodiscard]] Taps rows(int top, int end) const {
    return {0, step_y, top, end, 0, map->size.height};
  }

  const FeatureMap* target;
  Rect cells;
  const BackboneMap* map;
  double step_x, step_y;
};

/// Most cells lie on levels that are finer than the map. So its few rows are stretched first,
/// which is the dearer step.
void fill_cells(const Source& source, const Pixels& map, const FeatureSpec& spec) {
  const Rect& cells = source.cells;
  const Taps columns = source.columns();
  const Planes line({0, 0, whole_vectors(cells.width()), 1}, spec.backbone_channels, sizeof(float));
  for (int top = cells.y1; top < cells.y2; top += kStripRows) {
    const Taps rows = source.rows(top, std::min(top + kStripRows, cells.y2));
    const int first = rows.input_begin(), end = rows.input_end();
    const Planes wide({cells.x1, first, cells.x2, end}, line.count(), sizeof(float));
    resample(map, columns, Taps(0, 1, first, end, first, end), first, wide);
    for (int row = 0; row < rows.outputs(); ++row) {
      simd::loops().blend_rows(pointer_to(wide, cells.x1, rows.first_input(row)), rows.weights(row),
                               rows.count(row), cells.width(), line.at<float>(0, 0, 0),
                               line.plane_stride());
      write_row(line, {cells.x1, top + row, cells.x2, top + row + 1}, *source.target,
                spec.hog_channels());
    }
  }
}

}  // namespace

const BackboneMap& nearest_map(const Pixels& image, double unit) {
  const BackboneMap* chosen = &image.backbone.front();
  for (const BackboneMap& map : image.backbone) {
    if (2.0 * image.size.width / map.size.width <= unit) chosen = &map;
  }
  return *chosen;
}

void fill_backbone_channels(const Pixels& image, const FeatureSpec& spec,
                            const std::map<int, FeatureMap>& levels) {
  require(!image.backbone.empty() && image.backbone[0].channels >= spec.backbone_channels,
          "these features need a backbone map of ", spec.backbone_channels, " channels");
  std::vector<Source> sources;
  std::map<const BackboneMap*, Rect> needed;
  for (const auto& [level, target] : levels) {
    if (target.planes.area().empty()) continue;
    const Source& one = sources.emplace_back(image, spec, level, target);
    if (one.cells.empty()) continue;
    needed[one.map] =
        hull(needed[one.map], cells_read(one.columns(), one.rows(one.cells.y1, one.cells.y2)));
  }
  std::map<const BackboneMap*, Pixels> planes;
  for (const auto& [map, cells] : needed) {
    planes[map] = as_planes(*map, cells, spec.backbone_channels);
  }
  parallel_for(sources.size(), [&](std::size_t index) {
    const Source& source = sources[index];
    fill_padding(*source.target, spec);
    if (!source.cells.empty()) fill_cells(source, planes.at(source.map), spec);
  });
}

ByteMatrix fuse_maps(std::span<const NetworkMap> maps, const Vector& offsets, Size size) {
  require(!Rect::of(size).empty(), "a backbone map needs cells");
  Matrix sum = offsets.transpose().replicate(Eigen::Index{size.width} * size.height, 1);
  CellSampler sampler;
  for (const NetworkMap& map : maps) {
    const Box whole = map.size.box();
    const Taps columns(map.shift, whole.x2 / size.width, 0, size.width, 0, map.size.width);
    const Taps rows(map.shift, whole.y2 / size.height, 0, size.height, 0, map.size.height);
    sampler.read(map.data, map.size.width, static_cast<int>(sum.cols()), columns, rows);
    sum += Eigen::Map<const Matrix>(sampler.sample(columns, rows).data(), sum.rows(), sum.cols());
  }
  ByteMatrix out(sum.rows(), sum.cols());
  std::transform(sum.data(), sum.data() + sum.size(), out.data(), [](float value) {
    return static_cast<std::uint8_t>(std::min(127.0F, std::max(0.0F, value + 0.5F)));
  });
  return out;
}

}  // namespace partwise
