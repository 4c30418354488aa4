#include "detection/group_search.h"

#include <cmath>
#include <limits>
#include <tuple>

#include "detection/tiles.h"
#include "partwise/runtime.h"
#include "partwise/suppression.h"

namespace partwise {
namespace {

/// For each job.
using Candidates = std::vector<std::vector<Candidate>>;

auto place_of(const Candidate& candidate) {
  return std::tuple(candidate.root.level, candidate.root.y, candidate.root.x, candidate.component);
}

/// The indices of those that survive the pre-NMS. `rivals` take part, and are not reported.
std::vector<std::size_t> survivors_of(std::span<const Candidate> candidates, float overlap,
                                      std::span<const Candidate> rivals = {}) {
  std::vector<Box> boxes;
  std::vector<float> margins;
  for (const std::span<const Candidate> some : {candidates, rivals}) {
    for (const Candidate& candidate : some) {
      boxes.push_back(candidate.box);
      margins.push_back(candidate.margin);
    }
  }
  std::vector<std::size_t> indices;
  for (const Survivor& one : suppress(boxes, margins, {.overlap = overlap})) {
    if (one.index < candidates.size()) indices.push_back(one.index);
  }
  return indices;
}

void append(std::vector<Candidate>& all, std::vector<Candidate>& more) {
  std::ranges::move(more, std::back_inserter(all));
}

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

  /// A tile rescores its likely survivors of the pre-NMS while its features are at hand. The
  /// coarse tiles come first, since their windows decide among the largest of the finer ones.
  void run() {
    Candidates linear(jobs_.size()), coarser(jobs_.size());
    for (auto tile = tiles_.rbegin(); tile != tiles_.rend(); ++tile) {
      if (tile != tiles_.rbegin() && tile[-1].levels.first != tile->levels.first) coarser = linear;
      const Pyramid pyramid = pyramid_for(*tile);
      Candidates found = search(*tile, pyramid), rescored = likely_survivors(*tile, found, coarser);
      rescore(pyramid, rescored);
      for (std::size_t i = 0; i < jobs_.size(); ++i) {
        const bool has_kernel = jobs_[i].model->rescorer.has_value();
        append(jobs_[i].candidates, has_kernel ? rescored[i] : found[i]);
        if (has_kernel) append(linear[i], found[i]);
      }
    }
    for (std::size_t i = 0; i < jobs_.size() && tiles_.size() > 1; ++i) settle(jobs_[i], linear[i]);
  }

 private:
  static LevelRange shared_levels(const Tile& tile, const Job& job) {
    return {std::max(tile.levels.first, job.levels.first),
            std::min(tile.levels.end, job.levels.end)};
  }

  [[nodiscard]] Pyramid pyramid_for(const Tile& tile) const {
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
    return {image_, spec_, areas, precision()};
  }

  [[nodiscard]] Precision precision() const {
    return options_.exhaustive ? Precision::kFloat : Precision::kQuantised;
  }

  /// Strips of rows. The finest level is a third of the work, which would leave many threads idle.
  [[nodiscard]] std::vector<Rect> shared_out(const Rect& roots, int level) const {
    constexpr int kLeastRows = 24;
    const Rect inside = intersection(roots, Rect::of(spec_.grid(image_.size, level)));
    const int most = thread_count() / 2 / static_cast<int>(jobs_.size());
    const int count = std::max(std::min(inside.height() / kLeastRows, most), 1);
    std::vector<Rect> strips(count, roots);
    for (int i = 1; i < count; ++i)
      strips[i - 1].y2 = strips[i].y1 = inside.y1 + inside.height() * i / count;
    return strips;
  }

  [[nodiscard]] Candidates search(const Tile& tile, const Pyramid& pyramid) const {
    struct Task {
      const Job* job;
      int level;
      Rect roots;
      std::vector<Candidate> found;
    };
    // Families follow one another on a level, while its features are in the cache.
    std::vector<Task> tasks;
    for (int level = tile.levels.first; level < tile.levels.end; ++level) {
      for (const Job& job : jobs_) {
        if (level < job.levels.first || level >= job.levels.end) continue;
        for (const Rect& roots : shared_out(tile.roots(spec_, level), level))
          tasks.push_back({&job, level, roots, {}});
      }
    }
    parallel_for(tasks.size(), [&](std::size_t i) {
      Task& task = tasks[i];
      const StarSearch& star = task.job->model->star;
      task.found = star.search(pyramid, task.job->levels, task.level, task.roots,
                               {star.model().min_margin, options_.exhaustive});
      if (!options_.keep_evidence || task.job->model->rescorer) return;
      for (Candidate& candidate : task.found)
        candidate.evidence = star.summands(pyramid, candidate);
    });
    Candidates found(jobs_.size());
    for (Task& task : tasks) append(found[task.job - jobs_.data()], task.found);
    return found;
  }

  /// Near a finer band, a window's better may yet lose to one that is still to be found. Features
  /// for that window alone would cost as much as rescoring a hundred now, so the losers stay too.
  [[nodiscard]] Candidates likely_survivors(const Tile& tile, const Candidates& linear,
                                            const Candidates& rivals) const {
    Candidates kept(jobs_.size());
    parallel_for(jobs_.size(), [&](std::size_t i) {
      const auto& rescorer = jobs_[i].model->rescorer;
      if (!rescorer) return;
      const bool finer_band = tile.levels.first > jobs_[i].levels.first;
      const auto is_near = [&](const Candidate& one) {
        return finer_band && one.root.level <= tile.levels.first + spec_.interval / 4;
      };
      std::ranges::copy_if(linear[i], std::back_inserter(kept[i]), is_near);
      for (const std::size_t index : survivors_of(linear[i], rescorer->pre_nms_iou(), rivals[i])) {
        if (!is_near(linear[i][index])) kept[i].push_back(linear[i][index]);
      }
    });
    return kept;
  }

  void rescore(const Pyramid& pyramid, Candidates& kept) const {
    constexpr std::size_t kLargestBatch = 48;
    std::vector<std::pair<const Job*, std::span<Candidate>>> batches;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      const std::span<Candidate> own = kept[i];
      const std::size_t size = std::min(kLargestBatch, (own.size() / thread_count() / 6 + 1) * 6);
      for (std::size_t first = 0; first < own.size(); first += size) {
        batches.emplace_back(&jobs_[i], own.subspan(first, std::min(size, own.size() - first)));
      }
    }
    parallel_for(batches.size(),
                 [&](std::size_t i) { rescore(*batches[i].first, pyramid, batches[i].second); });
  }

  void rescore(const Job& job, const Pyramid& pyramid, std::span<Candidate> batch) const {
    if (const auto& rescorer = job.model->rescorer)
      rescorer->rescore(job.model->star, pyramid, batch, options_.keep_evidence);
  }

  /// Leaves the survivors of a pre-NMS over all tiles. A few lost in their own tile, to a window
  /// that has now lost itself, and get features of their own.
  void settle(Job& job, std::vector<Candidate>& linear) const {
    std::vector<Candidate>& done = job.candidates;
    std::ranges::sort(done, {}, place_of);
    const auto& rescorer = job.model->rescorer;
    if (!rescorer) return;
    std::ranges::sort(linear, {}, place_of);
    pre_nms(linear, rescorer->pre_nms_iou());
    parallel_for(linear.size(), [&](std::size_t i) {
      Candidate& candidate = linear[i];
      const auto found = std::ranges::lower_bound(done, place_of(candidate), {}, place_of);
      if (found != done.end() && place_of(*found) == place_of(candidate)) {
        candidate = *found;
        return;
      }
      const Placement& root = candidate.root;
      LevelAreas areas;
      job.model->star.add_areas(image_.size, job.levels, root.level,
                                {root.x, root.y, root.x + 1, root.y + 1}, rescorer->context(),
                                areas);
      rescore(job, {image_, spec_, areas, precision()}, {&candidate, 1});
    });
    done = std::move(linear);
  }

  const Pixels& image_;
  std::vector<Job>& jobs_;
  const DetectOptions& options_;
  const FeatureSpec& spec_;
  std::vector<Tile> tiles_;
};

}  // namespace

void pre_nms(std::vector<Candidate>& candidates, float overlap) {
  std::vector<Candidate> kept;
  for (const std::size_t index : survivors_of(candidates, overlap)) {
    kept.push_back(std::move(candidates[index]));
  }
  candidates = std::move(kept);
}

void search_group(const Pixels& image, std::vector<Job>& jobs, const DetectOptions& options) {
  if (!jobs.empty()) GroupRun(image, jobs, options).run();
}

}  // namespace partwise
