// Support vector machines, solved by dual coordinate descent (Hsieh et al., 2008).
//
// The solvers start from given multipliers, because latent training solves nearly the same problem
// round after round. The bias is a regularised constant feature, which leaves the dual with box
// constraints only.
#pragma once

#include "partwise/matrix.h"

namespace partwise {

struct SvmOptions {
  /// Stop when no example's margin is further than this from where the optimum needs it.
  float tolerance = 0.01F;
  int max_passes = 1000;
  float bias_feature = 1;
};

/// For each example: its label (+1 or -1), its cost C, and its multiplier, which is updated.
struct DualProblem {
  Vector labels, costs, multipliers;
  bool converged = false;  ///< Set by a solver, unless it ran out of passes.
};

struct LinearSvm {
  Vector cell_weights, extra_weights;
  float bias = 0;
  Vector margins;  ///< Of the examples.
};

/// Minimises |w|^2 / 2 + sum of cost * hinge(label * margin), where
///   margin = w . (cells / 127, extras) + bias + offset.
/// Cells stay bytes throughout: as the doubles of a general solver they take 8 to 16 times the
/// room.
LinearSvm fit_linear_svm(const Eigen::Ref<const ByteMatrix>& cells, const MatrixView& extras,
                         const Vector& offsets, DualProblem& problem, const SvmOptions& options);

/// The same over a symmetric Gram matrix. Returns every example's margin, so that examples of zero
/// cost get theirs out of sample:
///   margin(x) = sum of multiplier * label * (K(x, example) + bias_feature^2).
Vector fit_kernel_svm(const MatrixView& gram, DualProblem& problem, const SvmOptions& options);

}  // namespace partwise
