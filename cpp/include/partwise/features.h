// Feature maps and pyramids.
//
// Cell (x, y) of a level covers the pixels from (x, y) * unit to (x + 1, y + 1) * unit of the
// original image. Cells without features, inside the image or beyond it, are padding.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "partwise/image.h"

namespace partwise {

/// Quantised features are round(127 * value), four channels to a word.
enum class Precision : std::uint8_t { kFloat, kQuantised };
inline constexpr float kQuantisedOne = 127;

/// How the cells of a pyramid are described. Level 0 is the image itself (but see `shrink`), with
/// cells of `cell` pixels, and each `interval` levels double the unit.
struct FeatureSpec {
  int cell = 8;
  int interval = 10;
  /// Octaves below level 0 that halve the cell. Still finer levels enlarge the image.
  int fine_octaves = 0;
  /// Whether the outermost ring of cells has features.
  bool border = false;
  /// Adds four channels: brightness, two opponent colours and contrast.
  bool colour = false;
  /// Shares each vote between the two nearest directions.
  bool soft_bins = false;
  /// Channels, after the others, that are resampled from the first of a backbone map's.
  int backbone_channels = 0;
  /// False leaves only the backbone channels.
  bool hog = true;
  /// Octaves by which level 0 is smaller than the image, for models of large objects.
  int shrink = 0;

  bool operator==(const FeatureSpec&) const = default;

  /// Throws std::invalid_argument if a value is out of range.
  void validate() const;
  /// 31 of HOG, one that is 1 in padding only, and those of colour.
  [[nodiscard]] int hog_channels() const { return !hog ? 0 : colour ? 36 : 32; }
  [[nodiscard]] int channels() const { return hog_channels() + backbone_channels; }
  /// The channel that takes this one's place when a map is flipped left to right.
  [[nodiscard]] int mirrored(int channel) const;
  /// Pixels of the original image in one cell of `level`.
  [[nodiscard]] double unit(int level) const;
  /// The number of cells on each side of `level`, for an image of `size`.
  [[nodiscard]] Size grid(Size size, int level) const;
  /// The cells of a grid that have features.
  [[nodiscard]] Rect described(Size grid) const {
    return border ? Rect::of(grid) : Rect::of(grid).grown(-1, -1);
  }
  [[nodiscard]] Rect described(Size image, int level) const {
    return described(grid(image, level));
  }
};

/// Some rectangle of the cells of one level.
struct FeatureMap {
  FeatureMap() = default;
  FeatureMap(const Rect& area, int channels, Precision precision);

  /// Copies `cells` out, quantised, as rows x columns x the channels from `first` to `end`, which
  /// are multiples of 4. Cells beyond the area repeat its edge.
  void read(const Rect& cells, int first, int end, std::uint8_t* out) const;
  /// The same for the first `count` channels of a map of floats, within its area.
  void read(const Rect& cells, int count, float* out) const;

  int channels = 0;
  Precision precision = Precision::kFloat;
  Planes planes;
};

/// The cells that are wanted of each level.
using LevelAreas = std::map<int, Rect>;

class Pyramid {
 public:
  /// A cell's features do not depend on which other cells or levels are asked for.
  Pyramid(const Pixels& image, const FeatureSpec& spec, const LevelAreas& areas,
          Precision precision);
  Pyramid(Pyramid&&) = default;

  [[nodiscard]] const FeatureSpec& spec() const { return spec_; }
  [[nodiscard]] Size image_size() const { return image_size_; }
  [[nodiscard]] const std::map<int, FeatureMap>& levels() const { return levels_; }
  [[nodiscard]] std::size_t byte_count() const;
  /// Throws std::invalid_argument if the level was not asked for.
  [[nodiscard]] const FeatureMap& level(int index) const;

 private:
  FeatureSpec spec_;
  Size image_size_;
  std::map<int, FeatureMap> levels_;
};

}  // namespace partwise
