#include "partwise/detector.h"

#include <cmath>

#include "detection/group_search.h"
#include "partwise/postprocessing.h"
#include "partwise/rotation.h"
#include "partwise/runtime.h"
#include "runtime/require.h"

namespace partwise {
namespace {

/// voc-release5's box regression, whose sides are one pixel less than the box's.
Box regress_from_parts(const StarSearch& star, const Candidate& candidate, const Box& clipped) {
  const Component& component = star.model().components[candidate.component];
  const double width = clipped.width() - 1, height = clipped.height() - 1;
  if (component.box_regression.size() == 0 || width <= 0 || height <= 0) return clipped;
  Eigen::Vector4d offsets = component.box_regression.rightCols<1>().cast<double>();
  for (Eigen::Index i = 0; i <= std::ssize(candidate.parts); ++i) {
    const Box filter =
        i == 0 ? star.box_of(candidate.root, component.root.size) : star.part_box(candidate, i - 1);
    offsets += component.box_regression.middleCols<2>(2 * i).cast<double>() *
               Eigen::Vector2d((filter.centre_x() - clipped.centre_x()) / width,
                               (filter.centre_y() - clipped.centre_y()) / height);
  }
  return {clipped.x1 + offsets[0] * width, clipped.y1 + offsets[1] * height,
          clipped.x2 + offsets[2] * width, clipped.y2 + offsets[3] * height};
}

/// A class's candidates in each rotation of the image.
using ByRotation = std::vector<std::vector<Candidate>>;

Size searched_size(const Detector::Class& model, Size image) {
  return model.stretch > 0 ? Size{model.stretch, model.stretch} : image;
}

Box unstretched(const Box& box, Size searched, Size image) {
  if (searched.width == image.width && searched.height == image.height) return box;
  return {box.x1 * image.width / searched.width, box.y1 * image.height / searched.height,
          box.x2 * image.width / searched.width, box.y2 * image.height / searched.height};
}

std::vector<Detection> detections_of(const Detector::Class& model, int label,
                                     const ByRotation& candidates, Size original,
                                     const DetectOptions& options) {
  const Size image = searched_size(model, original);
  Suppression rule = model.suppression;
  if (options.overlap) rule = {*options.overlap, 1, rule.voting};
  std::vector<ScoredWindow> windows;
  std::vector<const Candidate*> sources;
  for (int rotation = 0; rotation < model.rotations; ++rotation) {
    for (const Candidate& candidate : candidates[rotation]) {
      windows.push_back({candidate.box, candidate.margin, rotation});
      sources.push_back(&candidate);
    }
  }
  const auto regress = [&](std::size_t index, const Box& box) {
    return options.regress_boxes ? regress_from_parts(model.star, *sources[index], box) : box;
  };
  std::vector<Detection> detections;
  for (const auto& [index, box] :
       postprocess(windows, image, model.rotations, model.calibration, rule, regress)) {
    const Candidate& candidate = *sources[index];
    const float score = model.calibration.score(candidate.margin);
    if (score < options.threshold.value_or(model.threshold)) break;
    const double angle = degrees_of(windows[index].rotation, model.rotations);
    Detection detection = {.box = unstretched(box, image, original),
                           .label = label,
                           .component = candidate.component,
                           .score = score,
                           .margin = candidate.margin,
                           .angle = static_cast<float>(angle),
                           .evidence = candidate.evidence};
    const Rotation rotation(image, angle);
    for (std::size_t part = 0; part < candidate.parts.size(); ++part) {
      detection.parts.push_back(
          unstretched(rotation.back(model.star.part_box(candidate, part)), image, original));
    }
    detections.push_back(std::move(detection));
  }
  return detections;
}

}  // namespace

Detector::Detector(const std::vector<ClassModel>& classes) {
  for (const ClassModel& model : classes) {
    require_within("the calibration's slope", model.calibration.slope, 1e-6, 1e6);
    require_within("the calibration's intercept", model.calibration.intercept, -1e6, 1e6);
    require_within("rotations", model.rotations, 1, 360);
    require_within("stretch", model.stretch, 0, 8192);
    require(model.rotations == 1 || model.star.features.backbone_channels == 0,
            "a backbone map cannot be rotated, so rotations must be 1");
    Class& added = classes_.emplace_back(Class{StarSearch(model.star), std::nullopt,
                                               model.suppression, model.calibration,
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
  std::vector<ByRotation> candidates(classes_.size());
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
    for (int step = 0; step < rotations; ++step) {
      const Pixels rotated =
          step > 0 ? Rotation(size, degrees_of(step, rotations)).apply(upright) : Pixels{};
      const Pixels& searched = step > 0 ? rotated : upright;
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
    by_class[i] =
        detections_of(classes_[i], static_cast<int>(i), candidates[i], image.size, options);
  });
  std::vector<Detection> detections;
  for (auto& some : by_class) std::ranges::move(some, std::back_inserter(detections));
  std::ranges::stable_sort(detections, std::greater{}, &Detection::score);
  return detections;
}

}  // namespace partwise
