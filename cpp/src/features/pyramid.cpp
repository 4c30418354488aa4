// The feature pyramid.
//
// Image i is the original at scale 2^(-i / interval). Those below `interval` are resized from the
// original, and each other one halves the image an octave before it. So the images form
// independent chains, which threads share out, large ones in strips. With `shrink`, a smaller copy
// stands in for the original, but for the images that are larger than that copy.
#include <cmath>
#include <cstdint>
#include <utility>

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

  /// Of a piece, the base may lack pixels that the features read.
  [[nodiscard]] bool is_at_hand(int index) const { return index == 0 && base_.is_whole(); }

  [[nodiscard]] Pixels blank(int index, const Rect& area) const {
    return {size(index), Planes(area, original_.planes.count(), sizeof(float))};
  }

  /// `parent` is the image an octave finer, if that is at hand.
  [[nodiscard]] Pixels make(int index, const Rect& area, const Pixels* parent) const {
    Pixels out = blank(index, area);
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

/// Images that are each an octave below the one before, with the maps to fill from them.
class Chain {
 public:
  using Targets = std::map<int, std::vector<HogTarget>>;

  Chain(const Shrinker& shrinker, const FeatureSpec& spec, Targets targets)
      : shrinker_(shrinker), spec_(spec), targets_(std::move(targets)) {
    for (auto link = targets_.rbegin(); link != targets_.rend(); ++link) {
      const int index = link->first, child = index + spec.interval;
      needed_[index] =
          source(index, link->second, needed_.contains(child) ? needed_[child] : Rect{});
    }
    const auto& [first, area] = *needed_.begin();
    const double pixels = static_cast<double>(area.width()) * area.height();
    const double most = thread_count() > spec.interval ? kFewStripPixels : kStripPixels;
    strips_ = static_cast<int>(std::min(pixels / most, area.height() / kLeastStripRows));
    if (strips_ < 2) strips_ = 0;
    // Up to the interval, images come straight from the base.
    if (const int child = first + spec.interval;
        strips_ > 0 && first > 0 && needed_.contains(child)) {
      current_ = shrinker.blank(child, needed_[child]);
    }
  }

  /// A large first image is never whole in memory, and threads share out its strips.
  [[nodiscard]] int strips() const { return strips_; }

  void describe_strip(int strip) const {
    const auto& [index, area] = *needed_.begin();
    const auto share = [&, &all = area](Rect whole, int unit) {
      const auto row = [&](int n) {
        return (all.y1 + static_cast<int>(std::int64_t{all.height()} * n / strips_)) / unit;
      };
      if (strip > 0) whole.y1 = std::max(whole.y1, row(strip));
      if (strip + 1 < strips_) whole.y2 = std::min(whole.y2, row(strip + 1));
      return whole;
    };
    std::vector<HogTarget> own = targets_.begin()->second;
    for (HogTarget& target : own) target.area = share(target.area, target.cell);
    if (shrinker_.is_at_hand(index)) return compute_hog(shrinker_.base(), own, spec_);
    const Rect below = share(current_.planes.area(), 2);
    const Pixels pixels = shrinker_.make(index, source(index, own, below), nullptr);
    compute_hog(pixels, own, spec_);
    resize_rows(pixels, below.y1, below.y2, current_);
  }

  /// Once all strips are done.
  void describe_rest() {
    bool made = current_.planes.count() > 0;
    const Pixels* parent = nullptr;
    for (auto link = std::next(targets_.begin(), strips_ > 0); link != targets_.end(); ++link) {
      const int index = link->first;
      if (shrinker_.is_at_hand(index)) {
        compute_hog(shrinker_.base(), link->second, spec_);
        continue;
      }
      if (!std::exchange(made, false)) {
        current_ = shrinker_.make(index, needed_[index],
                                  needed_.contains(index - spec_.interval) ? parent : nullptr);
      }
      parent = &current_;
      compute_hog(current_, link->second, spec_);
    }
    current_ = {};
  }

 private:
  static constexpr double kStripPixels = 500'000, kFewStripPixels = 40'000, kLeastStripRows = 64;

  /// What `targets` read of an image, and the part `below` of the next one.
  [[nodiscard]] Rect source(int index, std::span<const HogTarget> targets,
                            const Rect& below) const {
    Rect area = shrinker_.in_parent(index + spec_.interval, below);
    for (const HogTarget& target : targets) {
      area = hull(area, hog_source(target, shrinker_.size(index), spec_));
    }
    return area;
  }

  const Shrinker& shrinker_;
  const FeatureSpec& spec_;
  Targets targets_;
  std::map<int, Rect> needed_;
  int strips_;
  Pixels current_;
};

void describe_chains(std::vector<Chain>& chains) {
  std::vector<std::pair<const Chain*, int>> strips;
  for (const Chain& chain : chains) {
    for (int strip = 0; strip < chain.strips(); ++strip) strips.emplace_back(&chain, strip);
  }
  parallel_for(strips.size(),
               [&](std::size_t i) { strips[i].first->describe_strip(strips[i].second); });
  parallel_for(chains.size(), [&](std::size_t i) { chains[i].describe_rest(); });
}

/// As much of image 0 as the levels read.
Pixels base_for(const Pixels& image, const FeatureSpec& spec, const LevelAreas& areas) {
  constexpr int kReach = 5;  // In cells: HOG's neighbours, and the taps of every halving.
  const Size size = size_of_image(image.size, spec, 0);
  Rect needed;
  for (const auto& [level, area] : areas) {
    const auto [index, cell] = source_of_level(spec, level);
    if (index < 0) continue;
    const Size own = size_of_image(image.size, spec, index);
    const Rect cells = area.grown(kReach, kReach);
    needed = hull(
        needed,
        source_of({cells.x1 * cell, cells.y1 * cell, cells.x2 * cell, cells.y2 * cell}, size, own));
  }
  return resize(image, size, 255, needed);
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
  std::map<int, Chain::Targets> by_first_image;
  for (const auto& [level, area] : areas) {
    const FeatureMap& map = levels_[level] = FeatureMap(area, spec.channels(), precision);
    const LevelSource source = source_of_level(spec, level);
    const int first_image = source.image < 0 ? source.image : source.image % spec.interval;
    if (spec.hog) by_first_image[first_image][source.image].push_back({source.cell, &map});
  }
  const bool shrunk = spec.shrink > 0 && by_first_image.lower_bound(0) != by_first_image.end();
  const Pixels base = shrunk ? base_for(image, spec, areas) : Pixels{};
  const Shrinker shrinker(image, shrunk ? base : image, spec);
  std::vector<Chain> chains;
  chains.reserve(by_first_image.size());
  for (const auto& entry : by_first_image) chains.emplace_back(shrinker, spec, entry.second);
  describe_chains(chains);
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
