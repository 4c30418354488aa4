// The kernel stage: the structure kernel over the linear stage's candidates. Detectors and the
// structure classifier both run it.
#pragma once

#include <span>
#include <vector>

#include "partwise/search.h"

namespace partwise {

/// Reduces descriptions to the vectors that the kernel compares.
class Projector {
 public:
  explicit Projector(const std::vector<Projection>& projections);

  /// Those that `describe` must be given.
  [[nodiscard]] const std::vector<View>& views() const { return views_; }
  [[nodiscard]] Matrix operator()(const MatrixView& descriptions) const;

 private:
  std::vector<View> views_;
  std::vector<MatrixProduct> bases_;
  Vector centres_;
};

/// A kernel model, ready to run.
class Rescorer {
 public:
  Rescorer(const KernelModel& model, const StarModel& star, int classes = 1);

  [[nodiscard]] float pre_nms_iou() const { return pre_nms_iou_; }
  /// Root cells beyond a root's own reach that describing it may read.
  [[nodiscard]] int context() const { return context_; }

  /// Gives each candidate the class with the greatest margin, and that margin. Moves its box too,
  /// if the model has offsets.
  void rescore(const StarSearch& star, const Pyramid& pyramid, std::span<Candidate> candidates,
               bool keep_evidence) const;

 private:
  float pre_nms_iou_;
  int classes_, context_ = 0;
  Projector projector_;
  StructureKernel kernel_;
  MatrixProduct outputs_;
  Vector intercepts_;
};

/// Places parts by the kernel and not by their filters: equation 29 of Wang et al. The kernel is a
/// sum over parts, so each part finds its best place alone, among those that its filter likes most.
class KernelPlacer {
 public:
  KernelPlacer(const KernelModel& model, const StarModel& star);

  void place(const StarSearch& star, const Pyramid& pyramid, Candidate& candidate) const;

 private:
  std::vector<Rescorer> parts_;  ///< Each with the terms of one part.
};

}  // namespace partwise
