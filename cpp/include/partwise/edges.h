// Tight boxes: a second look at each box's edges.
//
// A crop around the box becomes a small grid of cells. A few convolutions give each cell a vote and
// a weight for each edge, and the edge is the mean of the votes under a softmax of the weights:
//
//   edge = sum over cells c of softmax(weight)_c (position_c + offset_c)
//
// So every place along an edge teaches the same filters, and a few dozen objects are enough.
#pragma once

#include <span>

#include "partwise/model.h"
#include "partwise/postprocessing.h"

namespace partwise {

/// Of a crop's cells, before the backbone's: HOG with colour, 4 x 4 grey pixels, the cell's x and
/// y, whether it lies in the image, and the box's aspect.
inline constexpr int kCropChannels = 56;

/// A row of `grid` x `grid` x (kCropChannels + the backbone's channels) bytes for each box. The
/// crop's sides are `zoom` times the box's.
ByteMatrix edge_crops(const Pixels& image, std::span<const Box> boxes, int grid, float zoom);

/// An edge head, ready to run. It may be used from many threads at once.
class EdgeRefiner {
 public:
  explicit EdgeRefiner(EdgeHead head);

  /// Moves the boxes, within the image.
  void refine(const Pixels& image, std::span<Box> boxes) const;

 private:
  EdgeHead head_;
  std::vector<Matrix> weights_;  ///< In the form that the layers multiply by.
};

struct EdgeTrainingOptions {
  int batch = 16;
  /// The greatest steps, of Adam and of Muon. They rise at the start, and fall to 0 at the end.
  float rate = 0.004F, filter_rate = 0.025F;
};

/// Goes on from `head`'s weights, through the crops with the indices `order`. `targets` holds each
/// crop's BoxOffsets. The result does not depend on the number of threads.
EdgeHead fit_edge_head(EdgeHead head, const Eigen::Ref<const ByteMatrix>& crops,
                       const MatrixView& targets, std::span<const int> order,
                       const EdgeTrainingOptions& options);

}  // namespace partwise
