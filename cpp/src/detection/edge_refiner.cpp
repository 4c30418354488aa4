#include "detection/edge_network.h"
#include "partwise/runtime.h"
#include "runtime/require.h"

namespace partwise {
namespace {

/// The second crop is better centred, and finds the edges that the first could barely see.
constexpr int kLooks = 2;

}  // namespace

EdgeRefiner::EdgeRefiner(EdgeHead head) : head_(std::move(head)) {
  head_.validate();
  for (const Convolution& layer : head_.layers) weights_.push_back(transformed_weights(layer));
}

void EdgeRefiner::refine(const Pixels& image, std::span<Box> boxes) const {
  parallel_for(boxes.size(), [&](std::size_t i) {
    EdgeNetwork network(head_, weights_);
    Box moved = boxes[i];
    for (int look = 0; look < kLooks; ++look) {
      const ByteMatrix crop = edge_crops(image, {&moved, 1}, head_.grid, head_.zoom);
      require(crop.size() == head_.centre.size() * head_.grid * head_.grid,
              "the edge head does not fit the backbone");
      moved =
          intersection(apply_offsets(moved, network.forward(crop.data()), false), image.size.box());
      // It has learned only from boxes that were about right. This also stops NaN.
      if (!(overlap(moved, boxes[i]) > 0.3)) return;
    }
    BoxOffsets offsets = box_offsets(boxes[i], moved, false);
    for (double& offset : offsets) offset *= head_.trust;
    boxes[i] = apply_offsets(boxes[i], offsets, false);
  });
}

}  // namespace partwise
