// What a detector knows about a family of classes, whether it was trained here or imported. Plain
// data.
#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "partwise/distance_transform.h"
#include "partwise/features.h"
#include "partwise/structure_kernel.h"

namespace partwise {

inline constexpr int kMaxFilterSide = 256;

struct Filter {
  Size size;
  std::vector<float> weights;  ///< rows x columns x channels

  /// Throws std::invalid_argument if a value is out of range.
  void validate(int channels) const;
};

struct Part {
  Filter filter;
  /// The top-left cell at rest, from the root's corner, on the level `octaves_down` finer.
  int anchor_x = 0, anchor_y = 0;
  int octaves_down = 1;
  Deformation deformation;  ///< Of the anchor less the placement.
  float scale_cost = 0;     ///< Times the square of the levels moved.
  /// The pruned search drops a window whose margin before this part is below this.
  float cutoff = -std::numeric_limits<float>::infinity();
};

inline constexpr int kScreenChannels = 8;

/// A cheap guess at a window's margin, which the pruned search tries first.
struct Screen {
  Filter filter;  ///< Of the root's size, on the cells as `screen_basis` reduces them.
  /// A window with parts is dropped if the response is less.
  float gate = -std::numeric_limits<float>::infinity();
};

/// Stands in for a root and its parts in the finest octave, whose objects are too small to show
/// parts. That octave thus needs no features finer than its own.
struct Rigid {
  Filter filter;  ///< Of the root's size.
  float bias = 0;
  float screen_offset = 0;  ///< With it, the screen's response is seldom below the filter's.
};

struct Component {
  Filter root;
  std::vector<Part> parts;  ///< In the order that they are tried.
  float bias = 0;
  /// Added by the root's octave, counted from the model's first level. The last value goes on.
  std::vector<float> scale_prior;
  Box window;  ///< The object's box in cells, from the root's corner.
  /// Whether this is the mirror image of another component, and is described as that one.
  bool mirrored = false;
  /// Empty, or voc-release5's 4 x (2 filters + 1) map from the filters' centres to the box's edges.
  Matrix box_regression;
  std::optional<Rigid> rigid;
  std::optional<Screen> screen;
};

/// The linear stage: a mixture of roots with deformable parts.
struct StarModel {
  FeatureSpec features;
  std::vector<Component> components;
  int first_level = 0;    ///< The finest level of a root, by default.
  float min_cells = 5;    ///< The coarsest level of a root has this many cells on its shorter side.
  Size padding;           ///< Cells beyond the image that a filter may cover.
  int max_shift = 4;      ///< Cells that a part may move on each axis, or kUnbounded.
  int scale_radius = 0;   ///< Levels that a part may move.
  float min_margin = -1;  ///< The least margin of a candidate.
  /// If not 0, sqrt(width * height) of the smaller training images. In a smaller image, the search
  /// starts at sizes in proportion.
  float image_side = 0;
  /// A user's own choice of where the search starts, in place of `first_level` and not below it.
  std::optional<int> chosen_level;
  /// With screens: kScreenChannels x (channels + 1), an affine map from a cell to 0..1.
  Matrix screen_basis;

  /// Throws std::invalid_argument if a value is out of range.
  void validate() const;
};

/// What one term of the kernel reads of a candidate.
struct View {
  enum class Kind : std::uint8_t {
    kCells,   ///< A grid of resampled cells over the object or a part.
    kLayout,  ///< A part's x, y and log2 scale, relative to the object's box.
    kAspect,  ///< The log2 of the box's width over its height.
    kMargin,  ///< The linear stage's.
  };

  Kind kind = Kind::kCells;
  int part = -1;  ///< Or -1 for the object's box.
  // The rest is for cells.
  float zoom = 1;  ///< The view's sides as a multiple of the box's.
  Size size = {1, 1};
  int first_channel = 0, channels = 1;
};

/// One term of the kernel, which compares basis * view - centre.
struct Projection {
  View view;
  Matrix basis;
  Vector centre;
  KernelTerm term;
};

/// The kernel stage, which scores the linear stage's candidates again and may move their boxes.
struct KernelModel {
  float pre_nms_iou = 1;  ///< Candidates that overlap a better one by more are not scored.
  std::vector<Projection> projections;
  Matrix support;
  /// Outputs x support vectors. The outputs are each class's margin, and then any four BoxOffsets.
  Matrix coefficients;
  Vector intercepts;
};

/// A layer of an edge head. All but the last end in a ReLU.
struct Convolution {
  Matrix weights;  ///< (taps x inputs) x outputs. The outputs are a multiple of 16.
  Vector bias;
  /// 0 reads one cell. Others read 3 x 3 cells so far apart, and add their input to their output.
  int dilation = 0;

  [[nodiscard]] int taps() const { return dilation > 0 ? 9 : 1; }
};

/// Refines a box from a crop around it; see edges.h.
struct EdgeHead {
  int grid = 12;         ///< Cells on each side of the crop.
  float zoom = 1.5F;     ///< The crop's sides as a multiple of the box's.
  Vector centre, scale;  ///< They standardise each channel of the crop.
  /// The last one's first four outputs are the edges' weights, and the next four their offsets.
  std::vector<Convolution> layers;
  float trust = 1;  ///< The fraction of the way that an edge is moved.

  /// Throws std::invalid_argument if a value is out of range.
  void validate() const;
};

/// Platt's scaling.
struct Calibration {
  float slope = 1, intercept = 0;

  [[nodiscard]] float score(float margin) const {
    return 1 / (1 + std::exp(-slope * margin - intercept));
  }
};

/// A box is dropped if, with a better one, it exceeds either limit.
struct Suppression {
  double overlap = 0.5;  ///< Intersection over union.
  double cover = 1;      ///< Intersection over its own area.
  /// Dropped boxes that overlap the better one by this much move it, in proportion to their scores.
  double voting = 1;
};

struct ClassModel {
  Suppression suppression;  ///< Among its own boxes.
  Calibration calibration;
  float threshold = 0.5F;  ///< On the score.
  /// Of two boxes of different classes that overlap by more than both classes allow, the better
  /// stays.
  double rival_overlap = 1;
};

/// Classes that look alike enough to share their filters, their search and their support vectors.
struct Family {
  StarModel star;
  std::optional<KernelModel> kernel;  ///< Only a family of one can do without.
  std::vector<ClassModel> classes = {{}};
  int rotations = 1;  ///< The image is searched at this many angles, evenly spaced.
  /// If not 0, every image is stretched to a square of this side, as the training images were.
  int stretch = 0;
  std::optional<EdgeHead> edges;
};

}  // namespace partwise
