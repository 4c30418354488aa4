// The kernel stage.
#pragma once

#include <span>
#include <vector>

#include "partwise/search.h"

namespace partwise {

/// Reduces descriptions to the vectors that the kernel compares.
class Projector {
 public:
  explicit Projector(const std::vector<Projection>& projections);

  [[nodiscard]] Matrix operator()(const MatrixView& descriptions) const;

 private:
  struct Stretch {
    Eigen::Index first, size;
    StructureKernel product;
    Vector centre;
  };

  std::vector<Stretch> stretches_;
  Eigen::Index size_ = 0;
};

/// A kernel model, ready to run.
class Rescorer {
 public:
  Rescorer(const KernelModel& model, const StarModel& star);

  [[nodiscard]] float thinning() const { return thinning_; }
  /// Root cells beyond a root's own reach that describing it may read.
  [[nodiscard]] int context() const { return context_; }

  /// Replaces each candidate's margin and box with the kernel's.
  void rescore(const StarSearch& star, const Pyramid& pyramid, std::span<Candidate> candidates,
               bool keep_evidence) const;

 private:
  float thinning_;
  int context_ = 0;
  std::vector<View> views_;
  Projector projector_;
  StructureKernel kernel_, outputs_;
  Vector intercepts_;
};

/// Moves each edge by a share of the box's side. With `flip`, the moves are for its mirror image.
Box moved(const Box& box, const float* moves, bool flip);

}  // namespace partwise
