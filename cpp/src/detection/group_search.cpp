#include "detection/group_search.h"

#include <cmath>
#include <limits>
#include <tuple>

#include "detection/tiles.h"
#include "partwise/runtime.h"
#include "partwise/suppression.h"

namespace partwise {
namespace {

constexpr std::size_t kKeptBytes = std::size_t{320} << 20;

/// Runs families with equal features over one image.
class GroupRun {
 public:
  GroupRun(const Pixels& image, std::vector<Job>& jobs, const DetectOptions& options)
      : image_(image), jobs_(jobs), options_(options), spec_(jobs[0].model->star.model().features) {
    LevelRange all = jobs[0].levels;
    int depth = 0, reach = 0, longest = 0;
    for (const Job& job : jobs) {
      all = {std::min(all.first, job.levels.first), std::max(all.end, job.levels.end),
             std::min(all.finest, job.levels.finest)};
      depth = std::max(depth, job.model->star.depth());
      reach = std::max(reach, job.model->star.model().max_shift);
      for (const Component& component : job.model->star.model().components) {
        longest = std::max({longest, component.root.size.width, component.root.size.height});
      }
    }
    const int cells =
        options.tile_cells / (options.exhaustive ? 4 : 1) / std::max(spec_.channels() / 32, 1);
    // A tile would be mostly its margin if parts could cross it.
    const int most = reach < std::sqrt(cells) ? cells : std::numeric_limits<int>::max();
    tiles_ = options.area ? plan_tiles(spec_, *options.area, 2 * longest, all, depth, most)
                          : plan_tiles(spec_, image.size, all, depth, most);
  }

  /// The pre-NMS must see all of a family's candidates, so the kernel stage is a second pass.
  void run() {
    for (const Tile& tile : tiles_) search(tile);
    parallel_for(jobs_.size(), [&](std::size_t i) {
      std::vector<Candidate>& candidates = jobs_[i].candidates;
      if (tiles_.size() > 1) {
        std::ranges::sort(candidates, {}, [](const Candidate& candidate) {
          return std::tuple(candidate.root.level, candidate.root.y, candidate.root.x);
        });
      }
      if (const auto& rescorer = jobs_[i].model->rescorer)
        pre_nms(candidates, rescorer->pre_nms_iou());
    });
    for (const Tile& tile : tiles_) rescore(tile);
  }

 private:
  static LevelRange shared_levels(const Tile& tile, const Job& job) {
    return {std::max(tile.levels.first, job.levels.first),
            std::min(tile.levels.end, job.levels.end)};
  }

  /// Those of the first tiles are kept for the second pass, as far as memory allows.
  const Pyramid& pyramid_for(const Tile& tile) {
    if (const auto kept = pyramids_.find(&tile); kept != pyramids_.end()) return kept->second;
    const bool needed_again =
        std::ranges::any_of(jobs_, [](const Job& job) { return job.model->rescorer.has_value(); });
    std::size_t bytes = 0;
    for (const auto& kept : pyramids_) bytes += kept.second.byte_count();
    if (!needed_again || bytes > kKeptBytes) pyramids_.erase(latest_tile_);
    LevelAreas areas;
    for (const Job& job : jobs_) {
      const StarSearch& star = job.model->star;
      if (tiles_.size() == 1 && !options_.area) {
        for (const auto& [level, area] : star.areas(image_.size, job.levels)) {
          areas[level] = hull(areas[level], area);
        }
        continue;
      }
      const std::optional<Rescorer>& rescorer = job.model->rescorer;
      const LevelRange levels = shared_levels(tile, job);
      for (int level = levels.first; level < levels.end; ++level) {
        star.add_areas(image_.size, job.levels, level, tile.roots(spec_, level),
                       rescorer ? rescorer->context() : 0, areas);
      }
    }
    latest_tile_ = &tile;
    const Precision precision = options_.exhaustive ? Precision::kFloat : Precision::kQuantised;
    return pyramids_.try_emplace(&tile, image_, spec_, areas, precision).first->second;
  }

  void search(const Tile& tile) {
    struct Task {
      Job* job;
      int level;
      std::vector<Candidate> found;
    };
    // Families follow one another on a level, while its features are in the cache.
    std::vector<Task> tasks;
    for (int level = tile.levels.first; level < tile.levels.end; ++level) {
      for (Job& job : jobs_) {
        if (level >= job.levels.first && level < job.levels.end) tasks.push_back({&job, level, {}});
      }
    }
    const Pyramid& pyramid = pyramid_for(tile);
    parallel_for(tasks.size(), [&](std::size_t i) {
      Task& task = tasks[i];
      const StarSearch& star = task.job->model->star;
      task.found = star.search(pyramid, task.job->levels, task.level, tile.roots(spec_, task.level),
                               {star.model().min_margin, options_.exhaustive});
      if (!options_.keep_evidence || task.job->model->rescorer) return;
      for (Candidate& candidate : task.found)
        candidate.evidence = star.summands(pyramid, candidate);
    });
    for (Task& task : tasks)
      std::ranges::move(task.found, std::back_inserter(task.job->candidates));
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
      const auto rest = std::stable_partition(
          job.candidates.begin(), job.candidates.end(),
          [&](const Candidate& candidate) { return tile.holds(spec_, candidate.root); });
      const std::span<Candidate> here(job.candidates.begin(), rest);
      const std::size_t threads = thread_count();
      const std::size_t size = std::min(kLargestBatch, (here.size() / threads / 6 + 1) * 6);
      for (std::size_t first = 0; first < here.size(); first += size) {
        tasks.push_back({&job, here.subspan(first, std::min(size, here.size() - first))});
      }
    }
    if (tasks.empty()) return;
    const Pyramid& pyramid = pyramid_for(tile);
    parallel_for(tasks.size(), [&](std::size_t i) {
      const Detector::Stages& model = *tasks[i].job->model;
      if (!model.rescorer) return;
      model.rescorer->rescore(model.star, pyramid, tasks[i].batch, options_.keep_evidence);
    });
  }

  const Pixels& image_;
  std::vector<Job>& jobs_;
  const DetectOptions& options_;
  const FeatureSpec& spec_;
  std::vector<Tile> tiles_;
  std::map<const Tile*, Pyramid> pyramids_;
  const Tile* latest_tile_ = nullptr;
};

}  // namespace

void pre_nms(std::vector<Candidate>& candidates, float overlap) {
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

void search_group(const Pixels& image, std::vector<Job>& jobs, const DetectOptions& options) {
  if (!jobs.empty()) GroupRun(image, jobs, options).run();
}

}  // namespace partwise
