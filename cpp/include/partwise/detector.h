// From pixels to calibrated boxes.
#pragma once

#include <optional>
#include <vector>

#include "partwise/edges.h"
#include "partwise/rescorer.h"
#include "partwise/search.h"

namespace partwise {

struct DetectOptions {
  std::optional<float> threshold;  ///< On the score. By default, each class's own.
  /// Limits on sqrt(width * height) of the windows searched, in pixels.
  std::optional<float> min_size, max_size;
  /// Suppress by this intersection over union, in place of each class's own limits. The pre-NMS
  /// and the voting stay.
  std::optional<float> overlap;
  /// The linear stage scores every window with every part, in floating point.
  bool exhaustive = false;
  bool regress_boxes = true;  ///< False leaves out box regression and edge heads.
  /// An image is searched in tiles where a level would have more cells. It changes no result.
  int tile_cells = 1 << 19;
  bool keep_evidence = false;
  /// For a piece of an image, the part of the whole to search. If the piece holds all within two
  /// windows of it, the detections that are centred in it are those of a search of the whole.
  std::optional<Box> area;
};

struct Detection {
  Box box;        ///< Within the image.
  int label = 0;  ///< The index of its class, counted through the families.
  int component = 0;
  float score = 0, margin = 0;
  float angle = 0;         ///< Degrees anticlockwise from the pose that was learned.
  std::vector<Box> parts;  ///< They may reach beyond the image.
  /// With keep_evidence: the vector that the kernel compared or, for a class without a kernel, the
  /// margin's summands (StarSearch::summands).
  std::vector<float> evidence;
};

/// Any number of families. Those with equal features, rotations and stretch share one pyramid. It
/// may be used from many threads at once.
class Detector {
 public:
  explicit Detector(const std::vector<Family>& families);

  /// Best first.
  [[nodiscard]] std::vector<Detection> detect(const ImageView& image,
                                              const DetectOptions& options = {}) const;

  /// A family, ready to run.
  struct Stages {
    StarSearch star;
    std::optional<Rescorer> rescorer;
    int rotations, stretch;
    std::optional<EdgeRefiner> refiner;
  };
  struct Class : ClassModel {
    int family, member;
  };

 private:
  std::vector<Stages> families_;
  std::vector<Class> classes_;
  std::vector<std::vector<int>> groups_;
};

/// Keeps the candidates whose box overlaps no better one by more than `overlap`, best first.
void pre_nms(std::vector<Candidate>& candidates, float overlap);

}  // namespace partwise
