#include "features/backbone_map.h"

#include "features/resample.h"
#include "partwise/runtime.h"
#include "runtime/require.h"
#include "simd/loops.h"

namespace partwise {
namespace {

constexpr int kStripRows = 8;
constexpr std::uint8_t kPadding = 64;  ///< The middle of the range, which stands for the mean.

Pixels as_planes(const BackboneMap& map) {
  Pixels out{map.size, Planes(Rect::of(map.size), map.channels, 1)};
  const std::ptrdiff_t cells = out.planes.plane_stride();
  for (int channel = 0; channel < map.channels; ++channel) {
    auto* plane = out.planes.at<std::uint8_t>(channel, 0, 0);
    for (std::ptrdiff_t i = 0; i < cells; ++i) {
      plane[i] = std::min<std::uint8_t>(map.data[i * map.channels + channel], 127);
    }
  }
  return out;
}

void fill_padding(const FeatureMap& map, int first_channel) {
  const Rect& area = map.planes.area();
  const std::ptrdiff_t values = map.planes.plane_stride() * (map.channels - first_channel);
  if (map.precision == Precision::kQuantised) {
    std::fill_n(map.planes.at<std::uint8_t>(first_channel / 4, area.x1, area.y1), values, kPadding);
  } else {
    std::fill_n(map.planes.at<float>(first_channel, area.x1, area.y1), values,
                kPadding / kQuantisedOne);
  }
}

void write_row(const Planes& strip, int y, const FeatureMap& map, int first_channel) {
  const int x = strip.area().x1, count = strip.area().width();
  const bool quantised = map.precision == Precision::kQuantised;
  for (int channel = 0; channel < strip.count(); channel += quantised ? 4 : 1) {
    const float* row = strip.at<float>(channel, x, y);
    if (quantised) {
      simd::loops().pack_words(row, strip.plane_stride(), count,
                               map.planes.at<void>((first_channel + channel) / 4, x, y));
    } else {
      std::transform(row, row + count, map.planes.at<float>(first_channel + channel, x, y),
                     [](float value) { return value / kQuantisedOne; });
    }
  }
}

}  // namespace

void fill_backbone_channels(const Pixels& image, const FeatureSpec& spec,
                            const std::map<int, FeatureMap>& levels) {
  const BackboneMap& backbone = image.backbone;
  require(backbone.channels == spec.backbone_channels && !Rect::of(backbone.size).empty(),
          "these features need a backbone map of ", spec.backbone_channels, " channels");
  const Pixels source = as_planes(backbone);
  parallel_for(levels.size(), [&](std::size_t index) {
    const auto& [level, map] = *std::next(levels.begin(), static_cast<std::ptrdiff_t>(index));
    if (map.planes.area().empty()) return;
    fill_padding(map, spec.hog_channels());
    const Rect cells =
        intersection(map.planes.area(), spec.described(spec.grid(image.size, level)));
    const double unit = spec.unit(level);
    for (int top = cells.y1; top < cells.y2 && !cells.empty(); top += kStripRows) {
      const int end = std::min(top + kStripRows, cells.y2);
      const Planes strip({cells.x1, top, cells.x2, end}, spec.backbone_channels, sizeof(float));
      resample(source, unit * source.size.width / image.size.width,
               unit * source.size.height / image.size.height, top, end, strip);
      for (int y = top; y < end; ++y) write_row(strip, y, map, spec.hog_channels());
    }
  });
}

}  // namespace partwise
