#include "partwise/detector.h"

#include <cmath>
#include <limits>
#include <tuple>

#include "partwise/runtime.h"
#include "partwise/suppression.h"
#include "runtime/require.h"
#include "search/tiles.h"

namespace partwise {
namespace {

/// One class's share of the work on one image.
struct Job {
  int label;
  const Detector::Class* model;
  LevelRange levels;
  std::vector<Candidate> candidates;
};

/// Runs classes with equal features over one image.
class GroupRun {
 public:
  GroupRun(const Pixels& image, std::vector<Job>& jobs, const DetectOptions& options)
      : image_(image), jobs_(jobs), options_(options), spec_(jobs[0].model->star.model().features) {
    LevelRange all = jobs[0].levels;
    int depth = 0;
    for (const Job& job : jobs) {
      all = {std::min(all.first, job.levels.first), std::max(all.end, job.levels.end)};
      depth = std::max(depth, job.model->star.depth());
    }
    tiles_ = plan_tiles(spec_, image.size, all, depth, options.tile_cells / (options.exhaustive ? 4 : 1));
  }

  /// Thinning must see all of a class's candidates, so the kernel stage is a second pass.
  void run() {
    for (const Tile& tile : tiles_) search(tile);
    parallel_for(jobs_.size(), [&](std::size_t i) {
      std::vector<Candidate>& candidates = jobs_[i].candidates;
      if (tiles_.size() > 1) {
        std::ranges::sort(candidates, {}, [](const Candidate& candidate) {
          return std::tuple(candidate.root.level, candidate.root.y, candidate.root.x);
        });
      }
      if (const auto& rescorer = jobs_[i].model->rescorer) thin(candidates, rescorer->thinning());
    });
    for (const Tile& tile : tiles_) rescore(tile);
  }

 private:
  static LevelRange shared_levels(const Tile& tile, const Job& job) {
    return {std::max(tile.levels.first, job.levels.first), std::min(tile.levels.end, job.levels.end)};
  }

  const Pyramid& pyramid_for(const Tile& tile) {
    if (pyramid_ && pyramid_tile_ == &tile) return *pyramid_;
    LevelAreas areas;
    for (const Job& job : jobs_) {
      const StarSearch& star = job.model->star;
      if (tiles_.size() == 1) {
        for (const auto& [level, area] : star.areas(image_.size, job.levels)) {
          areas[level] = hull(areas[level], area);
        }
        continue;
      }
      const LevelRange levels = shared_levels(tile, job);
      for (int level = levels.first; level < levels.end; ++level) {
        star.add_areas(image_.size, job.levels, level, tile.roots(spec_, level),
                       job.model->rescorer ? job.model->rescorer->context() : 0, areas);
      }
    }
    pyramid_tile_ = &tile;
    return pyramid_.emplace(image_, spec_, areas,
                            options_.exhaustive ? Precision::kFloat : Precision::kQuantised);
  }

  void search(const Tile& tile) {
    struct Task {
      Job* job;
      int level;
      std::vector<Candidate> found;
    };
    // Classes follow one another on a level, while its features are in the cache.
    std::vector<Task> tasks;
    for (int level = tile.levels.first; level < tile.levels.end; ++level) {
      for (Job& job : jobs_) {
        if (level >= job.levels.first && level < job.levels.end) tasks.push_back({&job, level, {}});
      }
    }
    const Pyramid& pyramid = pyramid_for(tile);
    const float slack = options_.exhaustive ? std::numeric_limits<float>::infinity() : 0;
    parallel_for(tasks.size(), [&](std::size_t i) {
      Task& task = tasks[i];
      const StarSearch& star = task.job->model->star;
      task.found = star.search(pyramid, task.job->levels, task.level, tile.roots(spec_, task.level),
                               {star.model().floor, slack});
    });
    for (Task& task : tasks) std::ranges::move(task.found, std::back_inserter(task.job->candidates));
  }

  void rescore(const Tile& tile) {
    constexpr std::size_t kLargestBatch = 48;
    struct Task {
      const Job* job;
      std::span<Candidate> batch;
    };
    std::vector<Task> tasks;
    for (Job& job : jobs_) {
      if (!job.model->rescorer) continue;
      const auto rest = std::ranges::stable_partition(
          job.candidates, [&](const Candidate& candidate) { return tile.holds(spec_, candidate.root); });
      const std::span<Candidate> here(job.candidates.begin(), rest.begin());
      const std::size_t threads = thread_count();
      const std::size_t size = std::min(kLargestBatch, (here.size() / threads / 6 + 1) * 6);
      for (std::size_t first = 0; first < here.size(); first += size) {
        tasks.push_back({&job, here.subspan(first, std::min(size, here.size() - first))});
      }
    }
    if (tasks.empty()) return;
    const Pyramid& pyramid = pyramid_for(tile);
    parallel_for(tasks.size(), [&](std::size_t i) {
      const Detector::Class& model = *tasks[i].job->model;
      if (model.rescorer) model.rescorer->rescore(model.star, pyramid, tasks[i].batch);
    });
  }

  const Pixels& image_;
  std::vector<Job>& jobs_;
  const DetectOptions& options_;
  const FeatureSpec& spec_;
  std::vector<Tile> tiles_;
  std::optional<Pyramid> pyramid_;
  const Tile* pyramid_tile_ = nullptr;
};

/// voc-release5's box regression, whose sides are one pixel less than the box's.
Box regress_from_parts(const StarSearch& star, const Candidate& candidate, const Box& clipped) {
  const Component& component = star.model().components[candidate.component];
  const float width = clipped.width() - 1, height = clipped.height() - 1;
  if (component.box_regression.size() == 0 || width <= 0 || height <= 0) return clipped;
  Eigen::Vector4f moves = component.box_regression.rightCols<1>();
  for (Eigen::Index i = 0; i <= std::ssize(candidate.parts); ++i) {
    const Box filter =
        i == 0 ? star.box_of(candidate.root, component.root.size) : star.part_box(candidate, i - 1);
    moves += component.box_regression.middleCols<2>(2 * i) *
             Eigen::Vector2f((filter.centre_x() - clipped.centre_x()) / width,
                             (filter.centre_y() - clipped.centre_y()) / height);
  }
  return {clipped.x1 + moves[0] * width, clipped.y1 + moves[1] * height,
          clipped.x2 + moves[2] * width, clipped.y2 + moves[3] * height};
}

std::vector<Detection> finish(const Job& job, Size image, const DetectOptions& options) {
  const Detector::Class& model = *job.model;
  Suppression rule = model.suppression;
  if (options.overlap) rule = {*options.overlap, 1, rule.voting};
  std::vector<Box> boxes;
  std::vector<float> scores;
  for (const Candidate& candidate : job.candidates) {
    Box box = intersection(candidate.box, image.box());
    if (options.regress_boxes) box = regress_from_parts(model.star, candidate, box);
    boxes.push_back(intersection(box, image.box()));
    scores.push_back(1 / (1 + std::exp(-model.slope * candidate.margin - model.intercept)));
  }
  std::vector<Detection> detections;
  for (const Survivor& survivor : suppress(boxes, scores, rule)) {
    if (scores[survivor.index] < options.threshold.value_or(model.threshold)) break;
    const Candidate& candidate = job.candidates[survivor.index];
    Detection& detection = detections.emplace_back(Detection{
        survivor.box, job.label, candidate.component, scores[survivor.index], candidate.margin, {}});
    for (std::size_t part = 0; part < candidate.parts.size(); ++part) {
      detection.parts.push_back(model.star.part_box(candidate, part));
    }
  }
  return detections;
}

}  // namespace

void thin(std::vector<Candidate>& candidates, float overlap) {
  std::vector<Box> boxes;
  std::vector<float> margins;
  for (const Candidate& candidate : candidates) {
    boxes.push_back(candidate.box);
    margins.push_back(candidate.margin);
  }
  std::vector<Candidate> kept;
  for (const Survivor& survivor : suppress(boxes, margins, {.overlap = overlap})) {
    kept.push_back(std::move(candidates[survivor.index]));
  }
  candidates = std::move(kept);
}

Detector::Detector(const std::vector<ClassModel>& classes) {
  for (const ClassModel& model : classes) {
    require_within("the calibration's slope", model.slope, 1e-6, 1e6);
    require_within("the calibration's intercept", model.intercept, -1e6, 1e6);
    Class& added = classes_.emplace_back(Class{StarSearch(model.star), std::nullopt, model.suppression,
                                               model.slope, model.intercept, model.threshold});
    if (model.kernel) added.rescorer.emplace(*model.kernel, model.star);
    auto group = std::ranges::find_if(groups_, [&](const std::vector<int>& labels) {
      return classes[labels[0]].star.features == model.star.features;
    });
    if (group == groups_.end()) group = groups_.emplace(group);
    group->push_back(static_cast<int>(classes_.size()) - 1);
  }
}

std::vector<Detection> Detector::detect(const ImageView& image, const DetectOptions& options) const {
  require_within("threshold", options.threshold.value_or(0), 0, 1);
  require_within("overlap", options.overlap.value_or(0), 0, 1);
  require_within("tile_cells", options.tile_cells, 1024, 1e9);
  const Pixels pixels = to_pixels(image);
  std::vector<Detection> detections;
  for (const std::vector<int>& labels : groups_) {
    std::vector<Job> jobs;
    for (const int label : labels) {
      const Class& model = classes_[label];
      const LevelRange levels = model.star.levels(image.size, options.min_size, options.max_size);
      if (levels.first < levels.end) jobs.push_back({label, &model, levels, {}});
    }
    if (jobs.empty()) continue;
    GroupRun(pixels, jobs, options).run();
    std::vector<std::vector<Detection>> found(jobs.size());
    parallel_for(jobs.size(), [&](std::size_t i) { found[i] = finish(jobs[i], image.size, options); });
    for (auto& some : found) std::ranges::move(some, std::back_inserter(detections));
  }
  std::ranges::stable_sort(detections, std::greater{}, &Detection::score);
  return detections;
}

}  // namespace partwise
