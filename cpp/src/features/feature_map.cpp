#include <cstring>

#include "partwise/features.h"
#include "simd/loops.h"

namespace partwise {
namespace {

/// Calls take(word) for `count` planes of each cell, in rows x columns x planes order.
template <typename Word, typename Take>
void for_each_word(const Planes& planes, const Rect& cells, int first, int count, Take take) {
  const Rect area = planes.area();
  const std::ptrdiff_t plane_stride = planes.plane_stride();
  for (int y = cells.y1; y < cells.y2; ++y) {
    const Word* row = planes.at<Word>(first, area.x1, std::clamp(y, area.y1, area.y2 - 1));
    for (int x = cells.x1; x < cells.x2; ++x) {
      const Word* cell = row + (std::clamp(x, area.x1, area.x2 - 1) - area.x1);
      for (int plane = 0; plane < count; ++plane) take(cell[plane * plane_stride]);
    }
  }
}

}  // namespace

FeatureMap::FeatureMap(const Rect& area, int channels, Precision precision)
    : channels(channels),
      precision(precision),
      planes(area, precision == Precision::kFloat ? channels : channels / 4, 4,
             simd::kMaxTileRows) {}

void FeatureMap::read(const Rect& cells, int first, int end, std::uint8_t* out) const {
  if (precision == Precision::kQuantised) {
    for_each_word<std::uint32_t>(planes, cells, first / 4, (end - first) / 4,
                                 [out](std::uint32_t word) mutable {
                                   std::memcpy(out, &word, sizeof word);
                                   out += sizeof word;
                                 });
  } else {
    for_each_word<float>(planes, cells, first, end - first, [out](float value) mutable {
      *out++ = static_cast<std::uint8_t>(value * kQuantisedOne + 0.5F);
    });
  }
}

void FeatureMap::read(const Rect& cells, int count, float* out) const {
  for (int y = cells.y1; y < cells.y2 && !cells.empty(); ++y) {
    simd::loops().interleave(planes.at<float>(0, cells.x1, y), planes.plane_stride(), count,
                             cells.width(), out);
    out += std::ptrdiff_t{cells.width()} * count;
  }
}

}  // namespace partwise
