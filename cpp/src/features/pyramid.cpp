// The feature pyramid.
//
// Image i is the original at scale 2^(-i / interval). Those below `interval` are resized from the
// original, and each other one halves the image an octave before it. So the images form
// independent chains, which is what threads share out. With `shrink`, a smaller copy stands in for
// the original, but for the images that are larger than that copy.
#include <cmath>

#include "features/backbone_map.h"
#include "features/hog.h"
#include "features/resample.h"
#include "partwise/features.h"
#include "partwise/runtime.h"
#include "runtime/require.h"

namespace partwise {
namespace {

struct LevelSource {
  int image;
  int cell;
};

LevelSource source_of_level(const FeatureSpec& spec, int level) {
  const int halvings = std::clamp(-floor_divide(level, spec.interval), 0, spec.fine_octaves);
  return {level + halvings * spec.interval, spec.cell >> halvings};
}

Size size_of_image(Size original, const FeatureSpec& spec, int index) {
  if (index >= spec.interval)
    return scaled(size_of_image(original, spec, index - spec.interval), 0.5);
  return scaled(original, std::exp2(-static_cast<double>(index) / spec.interval - spec.shrink));
}

/// Makes rectangles of the scaled images.
class Shrinker {
 public:
  Shrinker(const Pixels& original, const Pixels& base, const FeatureSpec& spec)
      : original_(original), base_(base), spec_(spec), interval_(spec.interval) {}

  [[nodiscard]] const Pixels& base() const { return base_; }
  [[nodiscard]] Size size(int index) const { return size_of_image(original_.size, spec_, index); }

  [[nodiscard]] Rect in_parent(int index, const Rect& area) const {
    return source_of(area, size(index - interval_), size(index));
  }

  /// `parent` is the image an octave finer, if that is at hand.
  [[nodiscard]] Pixels make(int index, const Rect& area, const Pixels* parent) const {
    Pixels out{size(index), Planes(area, original_.planes.count(), sizeof(float))};
    if (index <= interval_) parent = index < 0 ? &original_ : &base_;
    if (parent != nullptr) {
      resize_rows(*parent, area.y1, area.y2, out);
      return out;
    }
    // Nothing else needs the parent, which may be huge, so it is made a strip at a time.
    const int strip_rows = std::max(kStripPixels / std::max(area.width(), 1), 16);
    for (int y = area.y1; y < area.y2; y += strip_rows) {
      const Rect strip = {area.x1, y, area.x2, std::min(y + strip_rows, area.y2)};
      resize_rows(make(index - interval_, in_parent(index, strip), nullptr), strip.y1, strip.y2,
                  out);
    }
    return out;
  }

 private:
  static constexpr int kStripPixels = 1 << 16;

  const Pixels& original_;
  const Pixels& base_;  ///< Image 0.
  const FeatureSpec& spec_;
  int interval_;
};

/// The maps to fill from each image of a chain.
using Chain = std::map<int, std::vector<HogTarget>>;

void describe_chain(const Shrinker& shrinker, const FeatureSpec& spec, const Chain& chain) {
  std::map<int, Rect> needed;
  for (auto link = chain.rbegin(); link != chain.rend(); ++link) {
    const int index = link->first, child = index + spec.interval;
    Rect area = needed.contains(child) ? shrinker.in_parent(child, needed[child]) : Rect{};
    for (const HogTarget& target : link->second) {
      area = hull(area, hog_source(target, shrinker.size(index), spec));
    }
    needed[index] = area;
  }
  Pixels current;
  for (const auto& [index, targets] : chain) {
    // Of a piece, the base may lack pixels that the features read.
    const bool as_it_is = index == 0 && shrinker.base().is_whole();
    if (!as_it_is) {
      current = shrinker.make(index, needed[index],
                              chain.contains(index - spec.interval) ? &current : nullptr);
    }
    compute_hog(as_it_is ? shrinker.base() : current, targets, spec);
  }
}

}  // namespace

void FeatureSpec::validate() const {
  require_within("cell", cell, 2, 256);
  require_within("interval", interval, 1, 64);
  require_within("fine_octaves", fine_octaves, 0, 4);
  require_within("shrink", shrink, 0, 12);
  require(cell % (1 << fine_octaves) == 0 && cell >> fine_octaves >= 2, "a cell of ", cell,
          " pixels cannot be halved ", fine_octaves, " times");
  require(
      backbone_channels % 4 == 0 && backbone_channels >= (hog ? 0 : 4) && backbone_channels <= 4096,
      "the backbone channels are ", backbone_channels, ", but must be a multiple of 4, up to 4096");
}

double FeatureSpec::unit(int level) const {
  // Windows often share exactly half their area, and then the last bit decides whether one is
  // suppressed. This order of operations rounds as voc-release5's does.
  const int octave = floor_divide(level, interval);
  return std::ldexp(cell / (1 / std::pow(std::exp2(1.0 / interval), level - octave * interval)),
                    octave + shrink);
}

Size FeatureSpec::grid(Size size, int level) const {
  const LevelSource source = source_of_level(*this, level);
  return hog_grid(size_of_image(size, *this, source.image), source.cell);
}

Pyramid::Pyramid(const Pixels& image, const FeatureSpec& spec, const LevelAreas& areas,
                 Precision precision)
    : spec_(spec), image_size_(image.size) {
  spec.validate();
  std::map<int, Chain> by_first_image;
  for (const auto& [level, area] : areas) {
    const FeatureMap& map = levels_[level] = FeatureMap(area, spec.channels(), precision);
    const LevelSource source = source_of_level(spec, level);
    const int first_image = source.image < 0 ? source.image : source.image % spec.interval;
    if (spec.hog) by_first_image[first_image][source.image].push_back({source.cell, &map});
  }
  std::vector<const Chain*> chains;
  chains.reserve(by_first_image.size());
  for (const auto& entry : by_first_image) chains.push_back(&entry.second);
  std::ranges::sort(chains, {}, [](const Chain* chain) { return chain->begin()->first; });
  const bool shrunk = spec.shrink > 0 && by_first_image.lower_bound(0) != by_first_image.end();
  const Pixels base = shrunk ? resize(image, size_of_image(image.size, spec, 0)) : Pixels{};
  const Shrinker shrinker(image, shrunk ? base : image, spec);
  parallel_for(chains.size(), [&](std::size_t i) { describe_chain(shrinker, spec, *chains[i]); });
  if (spec.backbone_channels > 0) fill_backbone_channels(image, spec, levels_);
}

std::size_t Pyramid::byte_count() const {
  std::size_t total = 0;
  for (const auto& level : levels_) total += level.second.planes.byte_count();
  return total;
}

const FeatureMap& Pyramid::level(int index) const {
  const auto found = levels_.find(index);
  require(found != levels_.end(), "the pyramid has no level ", index);
  return found->second;
}

}  // namespace partwise
