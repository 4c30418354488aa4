// What a detector knows about one class, whether it was trained here or imported. Plain data.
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
  /// Outputs x support vectors. The outputs are the margin, and then any four BoxOffsets.
  Matrix coefficients;
  Vector intercepts;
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
  StarModel star;
  std::optional<KernelModel> kernel;
  Suppression suppression;
  Calibration calibration;
  float threshold = 0.5F;  ///< On the score.
  int rotations = 1;       ///< The image is searched at this many angles, evenly spaced.
  /// If not 0, every image is stretched to a square of this side, as the training images were.
  int stretch = 0;
};

}  // namespace partwise
