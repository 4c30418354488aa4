// An edge head's arithmetic on one crop, forwards and backwards.
#pragma once

#include <span>
#include <vector>

#include "detection/convolution.h"
#include "partwise/edges.h"

namespace partwise {

/// It holds the activations of the last crop, and is for one thread.
class EdgeNetwork {
 public:
  /// `weights` are those of the head's layers, transformed. Both must outlive it.
  EdgeNetwork(const EdgeHead& head, std::span<const Matrix> weights);

  BoxOffsets forward(const std::uint8_t* crop);
  /// Adds to its gradients, for the last crop and its four `target` offsets.
  void backward(const float* target, std::span<const Matrix> transposed_weights);
  /// Each layer's, since the last call.
  std::vector<Convolution> take_gradients();

 private:
  /// From the crop's middle, across the edge.
  [[nodiscard]] float in_cells(double offset, int edge) const;
  void standardise(const std::uint8_t* crop);
  BoxOffsets count_votes();
  void set_errors(const float* target);

  const EdgeHead& head_;
  std::span<const Matrix> weights_;
  std::vector<Convolver> layers_;
  std::vector<PaddedCells> values_, errors_;  ///< Of the input, and after each layer.
  std::vector<Vector> bias_gradients_;
  Eigen::ArrayX4f positions_, votes_, shares_;  ///< Of each cell, for each edge.
  Eigen::Array4f edges_;                        ///< Like the votes, in cells from the middle.
};

}  // namespace partwise
