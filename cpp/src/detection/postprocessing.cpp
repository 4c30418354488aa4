#include "partwise/postprocessing.h"

#include "partwise/rotation.h"
#include "runtime/require.h"

namespace partwise {
namespace {

BoxOffsets flipped_if(bool mirrored, const BoxOffsets& offsets) {
  return mirrored ? BoxOffsets{-offsets[2], offsets[1], -offsets[0], offsets[3]} : offsets;
}

}  // namespace

BoxOffsets box_offsets(const Box& box, const Box& target, bool mirrored) {
  const double width = box.width(), height = box.height();
  return flipped_if(mirrored, {(target.x1 - box.x1) / width, (target.y1 - box.y1) / height,
                               (target.x2 - box.x2) / width, (target.y2 - box.y2) / height});
}

Box apply_offsets(const Box& box, const BoxOffsets& offsets, bool mirrored) {
  const auto [left, top, right, bottom] = flipped_if(mirrored, offsets);
  return {box.x1 + left * box.width(), box.y1 + top * box.height(), box.x2 + right * box.width(),
          box.y2 + bottom * box.height()};
}

std::vector<Survivor> postprocess(std::span<const ScoredWindow> windows, Size image, int rotations,
                                  const Calibration& calibration, const Suppression& rule,
                                  const std::function<Box(std::size_t, const Box&)>& refine) {
  require_within("rotations", rotations, 1, 360);
  std::vector<Rotation> by_index;
  by_index.reserve(rotations);
  for (int i = 0; i < rotations; ++i) by_index.emplace_back(image, degrees_of(i, rotations));
  std::vector<Box> boxes;
  std::vector<float> scores;
  for (const ScoredWindow& window : windows) {
    require_within("a rotation", window.rotation, 0, rotations - 1);
    const Box box = intersection(by_index[window.rotation].object_back(window.box), image.box());
    boxes.push_back(refine ? intersection(refine(boxes.size(), box), image.box()) : box);
    scores.push_back(calibration.score(window.margin));
  }
  return suppress(boxes, scores, rule);
}

}  // namespace partwise
