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

/// A family's candidates in each rotation of the image.
using ByRotation = std::vector<std::vector<Candidate>>;

Size searched_size(const Detector::Stages& model, Size image) {
  return model.stretch > 0 ? Size{model.stretch, model.stretch} : image;
}

Box unstretched(const Box& box, Size searched, Size image) {
  if (searched.width == image.width && searched.height == image.height) return box;
  return {box.x1 * image.width / searched.width, box.y1 * image.height / searched.height,
          box.x2 * image.width / searched.width, box.y2 * image.height / searched.height};
}

/// Two boxes may be drawn to one object, so they are suppressed again.
std::vector<Survivor> refined(const EdgeRefiner& refiner, const Pixels& image,
                              const std::vector<Survivor>& survivors, double overlap) {
  std::vector<Box> boxes(survivors.size());
  std::ranges::transform(survivors, boxes.begin(), &Survivor::box);
  refiner.refine(image, boxes);
  std::vector<Survivor> kept = suppress_in_order(boxes, overlap);
  for (Survivor& one : kept) one.index = survivors[one.index].index;
  return kept;
}

std::vector<Detection> detections_of(const Detector::Stages& family, const Detector::Class& model,
                                     int label, const ByRotation& candidates, const Pixels& pixels,
                                     Size original, float least_score,
                                     const DetectOptions& options) {
  const Size image = pixels.size;
  Suppression rule = model.suppression;
  if (options.overlap) rule = {*options.overlap, 1, rule.voting};
  std::vector<ScoredWindow> windows;
  std::vector<const Candidate*> sources;
  for (int rotation = 0; rotation < family.rotations; ++rotation) {
    for (const Candidate& candidate : candidates[rotation]) {
      if (candidate.label != model.member) continue;
      windows.push_back({candidate.box, candidate.margin, rotation});
      sources.push_back(&candidate);
    }
  }
  const auto regress = [&](std::size_t index, const Box& box) {
    return options.regress_boxes ? regress_from_parts(family.star, *sources[index], box) : box;
  };
  std::vector<Survivor> survivors =
      postprocess(windows, image, family.rotations, model.calibration, rule, regress);
  std::erase_if(survivors, [&](const Survivor& one) {
    return model.calibration.score(windows[one.index].margin) < least_score;
  });
  if (family.refiner && options.regress_boxes) {
    survivors = refined(*family.refiner, pixels, survivors,
                        options.overlap ? *options.overlap : kSameObject);
  }
  std::vector<Detection> detections;
  for (const auto& [index, box] : survivors) {
    const Candidate& candidate = *sources[index];
    const float score = model.calibration.score(candidate.margin);
    const double angle = degrees_of(windows[index].rotation, family.rotations);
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
          unstretched(rotation.back(family.star.part_box(candidate, part)), image, original));
    }
    detections.push_back(std::move(detection));
  }
  return detections;
}

/// Those that no rival beats, and that reach their threshold.
std::vector<Detection> accepted(std::vector<Detection> detections,
                                const std::vector<Detector::Class>& classes,
                                const DetectOptions& options) {
  std::vector<Box> boxes(detections.size());
  std::vector<int> labels(detections.size());
  std::vector<double> limits(classes.size());
  std::ranges::transform(detections, boxes.begin(), &Detection::box);
  std::ranges::transform(detections, labels.begin(), &Detection::label);
  std::ranges::transform(classes, limits.begin(), [&](const ClassModel& model) {
    return std::max<double>(model.rival_overlap, options.overlap.value_or(0));
  });
  std::vector<Detection> kept;
  for (const std::size_t i : suppress_rivals(boxes, labels, limits)) {
    if (detections[i].score >= options.threshold.value_or(classes[labels[i]].threshold)) {
      kept.push_back(std::move(detections[i]));
    }
  }
  return kept;
}

void require_searchable_piece(const Pixels& image, const DetectOptions& options,
                              const std::vector<Detector::Stages>& families) {
  const Rect& held = image.planes.area();
  const Box area = options.area.value_or(Box{});
  require(held.x1 <= area.x1 && area.x1 < area.x2 && area.x2 <= held.x2 && held.y1 <= area.y1 &&
              area.y1 < area.y2 && area.y2 <= held.y2,
          "a piece of an image needs an area within it to search");
  for (const Detector::Stages& family : families) {
    require(family.rotations == 1 && family.stretch == 0 && image.backbone.empty(),
            "rotations, stretching and backbones need the whole image");
  }
}

}  // namespace

Detector::Detector(const std::vector<Family>& families) {
  for (const Family& family : families) {
    const int index = static_cast<int>(families_.size()),
              count = static_cast<int>(family.classes.size());
    require(count == 1 || (count > 1 && family.kernel),
            "a family of several classes needs a kernel");
    for (int member = 0; member < count; ++member) {
      const ClassModel& model = family.classes[member];
      require_within("the calibration's slope", model.calibration.slope, 1e-6, 1e6);
      require_within("the calibration's intercept", model.calibration.intercept, -1e6, 1e6);
      require_within("rival_overlap", model.rival_overlap, 0, 1);
      classes_.push_back({model, index, member});
    }
    require_within("rotations", family.rotations, 1, 360);
    require_within("stretch", family.stretch, 0, 8192);
    StarSearch star(family.star);
    std::optional<Rescorer> rescorer;
    if (const auto& kernel = family.kernel) rescorer.emplace(*kernel, family.star, count);
    families_.push_back({std::move(star), std::move(rescorer), family.rotations, family.stretch});
    if (const auto& edges = family.edges) families_.back().refiner.emplace(*edges);
    auto group = std::ranges::find_if(groups_, [&](const std::vector<int>& members) {
      const Family& other = families[members[0]];
      return other.star.features == family.star.features && other.rotations == family.rotations &&
             other.stretch == family.stretch;
    });
    if (group == groups_.end()) group = groups_.emplace(group);
    group->push_back(index);
  }
}

std::vector<Detection> Detector::detect(const ImageView& image,
                                        const DetectOptions& options) const {
  require_within("threshold", options.threshold.value_or(0), 0, 1);
  require_within("overlap", options.overlap.value_or(0), 0, 1);
  require_within("tile_cells", options.tile_cells, 1024, 1e9);
  const Pixels pixels = to_pixels(image);
  if (image.piece || options.area) require_searchable_piece(pixels, options, families_);
  std::map<int, Pixels> stretched;
  for (const Stages& family : families_) {
    if (family.stretch > 0 && !stretched.contains(family.stretch)) {
      stretched[family.stretch] = resize(pixels, searched_size(family, image.size));
    }
  }
  const auto as_searched = [&](const Stages& family) -> const Pixels& {
    return family.stretch > 0 ? stretched.at(family.stretch) : pixels;
  };
  std::vector<ByRotation> candidates(families_.size());
  for (const std::vector<int>& members : groups_) {
    const Stages& first = families_[members[0]];
    const int rotations = first.rotations;
    const Size size = searched_size(first, image.size);
    const Pixels& upright = as_searched(first);
    const auto in_searched = [&](std::optional<float> length) {
      if (length)
        *length *= static_cast<float>(std::sqrt(size.box().area() / image.size.box().area()));
      return length;
    };
    for (int step = 0; step < rotations; ++step) {
      Pixels rotated =
          step > 0 ? Rotation(size, degrees_of(step, rotations)).apply(upright) : Pixels{};
      rotated.backbone = maps_at(image, step);
      const Pixels& searched = step > 0 ? rotated : upright;
      std::vector<Job> jobs;
      for (const int family : members) {
        const Stages& model = families_[family];
        const LevelRange levels =
            model.star.levels(image.piece ? image.size : searched.size,
                              in_searched(options.min_size), in_searched(options.max_size), size);
        if (levels.first < levels.end) jobs.push_back({family, &model, levels, {}});
        candidates[family].emplace_back();
      }
      search_group(searched, jobs, options);
      for (Job& job : jobs) candidates[job.family].back() = std::move(job.candidates);
    }
  }
  // A box below its own class's threshold may still show that another class's box is wrong.
  float least_score = options.threshold.value_or(1);
  for (const Class& model : classes_) {
    least_score = std::min(least_score, options.threshold.value_or(model.threshold));
  }
  std::vector<std::vector<Detection>> by_class(classes_.size());
  parallel_for(classes_.size(), [&](std::size_t i) {
    const Class& model = classes_[i];
    by_class[i] =
        detections_of(families_[model.family], model, static_cast<int>(i), candidates[model.family],
                      as_searched(families_[model.family]), pixels.size, least_score, options);
  });
  std::vector<Detection> detections;
  for (auto& some : by_class) std::ranges::move(some, std::back_inserter(detections));
  std::ranges::stable_sort(detections, std::greater{}, &Detection::score);
  return accepted(std::move(detections), classes_, options);
}

}  // namespace partwise
