#include "partwise/detector.h"

#include <cmath>

#include "partwise/runtime.h"
#include "partwise/suppression.h"
#include "partwise/turn.h"
#include "runtime/require.h"
#include "search/group_search.h"

namespace partwise {
namespace {

/// voc-release5's box regression, whose sides are one pixel less than the box's.
Box regress_from_parts(const StarSearch& star, const Candidate& candidate, const Box& clipped) {
  const Component& component = star.model().components[candidate.component];
  const double width = clipped.width() - 1, height = clipped.height() - 1;
  if (component.box_regression.size() == 0 || width <= 0 || height <= 0) return clipped;
  Eigen::Vector4d moves = component.box_regression.rightCols<1>().cast<double>();
  for (Eigen::Index i = 0; i <= std::ssize(candidate.parts); ++i) {
    const Box filter =
        i == 0 ? star.box_of(candidate.root, component.root.size) : star.part_box(candidate, i - 1);
    moves += component.box_regression.middleCols<2>(2 * i).cast<double>() *
             Eigen::Vector2d((filter.centre_x() - clipped.centre_x()) / width,
                             (filter.centre_y() - clipped.centre_y()) / height);
  }
  return {clipped.x1 + moves[0] * width, clipped.y1 + moves[1] * height,
          clipped.x2 + moves[2] * width, clipped.y2 + moves[3] * height};
}

/// A class's candidates at each of its rotations.
using Turns = std::vector<std::vector<Candidate>>;

double degrees_of(std::size_t turn, int rotations) {
  return 360 * static_cast<double>(turn) / rotations;
}

Size searched_size(const Detector::Class& model, Size image) {
  return model.stretch > 0 ? Size{model.stretch, model.stretch} : image;
}

Box unstretched(const Box& box, Size searched, Size image) {
  if (searched.width == image.width && searched.height == image.height) return box;
  return {box.x1 * image.width / searched.width, box.y1 * image.height / searched.height,
          box.x2 * image.width / searched.width, box.y2 * image.height / searched.height};
}

std::vector<Detection> finish(const Detector::Class& model, int label, const Turns& turns,
                              Size original, const DetectOptions& options) {
  const Size image = searched_size(model, original);
  Suppression rule = model.suppression;
  if (options.overlap) rule = {*options.overlap, 1, rule.voting};
  std::vector<Box> boxes;
  std::vector<float> scores;
  std::vector<std::pair<const Candidate*, double>> sources;
  for (std::size_t index = 0; index < turns.size(); ++index) {
    const double angle = degrees_of(index, model.rotations);
    const Turn turn(image, angle);
    for (const Candidate& candidate : turns[index]) {
      Box box = intersection(turn.object_back(candidate.box), image.box());
      if (options.regress_boxes) box = regress_from_parts(model.star, candidate, box);
      boxes.push_back(intersection(box, image.box()));
      scores.push_back(1 / (1 + std::exp(-model.slope * candidate.margin - model.intercept)));
      sources.emplace_back(&candidate, angle);
    }
  }
  std::vector<Detection> detections;
  for (const Survivor& survivor : suppress(boxes, scores, rule)) {
    const float score = scores[survivor.index];
    if (score < options.threshold.value_or(model.threshold)) break;
    const auto [candidate, angle] = sources[survivor.index];
    Detection& detection =
        detections.emplace_back(Detection{unstretched(survivor.box, image, original),
                                          label,
                                          candidate->component,
                                          score,
                                          candidate->margin,
                                          static_cast<float>(angle),
                                          {},
                                          candidate->evidence});
    const Turn turn(image, angle);
    for (std::size_t part = 0; part < candidate->parts.size(); ++part) {
      detection.parts.push_back(
          unstretched(turn.back(model.star.part_box(*candidate, part)), image, original));
    }
  }
  return detections;
}

}  // namespace

Detector::Detector(const std::vector<ClassModel>& classes) {
  for (const ClassModel& model : classes) {
    require_within("the calibration's slope", model.slope, 1e-6, 1e6);
    require_within("the calibration's intercept", model.intercept, -1e6, 1e6);
    require_within("rotations", model.rotations, 1, 360);
    require_within("stretch", model.stretch, 0, 8192);
    require(model.rotations == 1 || model.star.features.supplied == 0,
            "a supplied map cannot be turned, so rotations must be 1");
    Class& added = classes_.emplace_back(Class{StarSearch(model.star), std::nullopt,
                                               model.suppression, model.slope, model.intercept,
                                               model.threshold, model.rotations, model.stretch});
    if (model.kernel) added.rescorer.emplace(*model.kernel, model.star);
    auto group = std::ranges::find_if(groups_, [&](const std::vector<int>& labels) {
      return classes[labels[0]].star.features == model.star.features &&
             classes[labels[0]].rotations == model.rotations &&
             classes[labels[0]].stretch == model.stretch;
    });
    if (group == groups_.end()) group = groups_.emplace(group);
    group->push_back(static_cast<int>(classes_.size()) - 1);
  }
}

std::vector<Detection> Detector::detect(const ImageView& image,
                                        const DetectOptions& options) const {
  require_within("threshold", options.threshold.value_or(0), 0, 1);
  require_within("overlap", options.overlap.value_or(0), 0, 1);
  require_within("tile_cells", options.tile_cells, 1024, 1e9);
  const Pixels pixels = to_pixels(image);
  std::vector<Turns> candidates(classes_.size());
  for (const std::vector<int>& labels : groups_) {
    const int rotations = classes_[labels[0]].rotations;
    const Size size = searched_size(classes_[labels[0]], image.size);
    const Pixels stretched = classes_[labels[0]].stretch > 0 ? resize(pixels, size) : Pixels{};
    const Pixels& upright = classes_[labels[0]].stretch > 0 ? stretched : pixels;
    const auto in_searched = [&](std::optional<float> length) {
      if (length)
        *length *= static_cast<float>(std::sqrt(size.box().area() / image.size.box().area()));
      return length;
    };
    for (int turn = 0; turn < rotations; ++turn) {
      const Pixels turned =
          turn > 0 ? Turn(size, degrees_of(turn, rotations)).apply(upright) : Pixels{};
      const Pixels& searched = turn > 0 ? turned : upright;
      std::vector<Job> jobs;
      for (const int label : labels) {
        const Class& model = classes_[label];
        const LevelRange levels = model.star.levels(searched.size, in_searched(options.min_size),
                                                    in_searched(options.max_size));
        if (levels.first < levels.end) jobs.push_back({label, &model, levels, {}});
        candidates[label].emplace_back();
      }
      search_group(searched, jobs, options);
      for (Job& job : jobs) candidates[job.label].back() = std::move(job.candidates);
    }
  }
  std::vector<std::vector<Detection>> by_class(classes_.size());
  parallel_for(classes_.size(), [&](std::size_t i) {
    by_class[i] = finish(classes_[i], static_cast<int>(i), candidates[i], image.size, options);
  });
  std::vector<Detection> detections;
  for (auto& some : by_class) std::ranges::move(some, std::back_inserter(detections));
  std::ranges::stable_sort(detections, std::greater{}, &Detection::score);
  return detections;
}

}  // namespace partwise
