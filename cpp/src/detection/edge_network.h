// An edge head's arithmetic on one crop, forwards and backwards.
#pragma once

#include <span>
#include <vector>

#include "partwise/edges.h"

namespace partwise {

/// The cells of a grid within a rim of zeros, which convolutions read.
class PaddedCells {
 public:
  PaddedCells(int grid, int rim, Eigen::Index channels)
      : grid_(grid),
        rim_(rim),
        side_(grid + 2 * rim),
        cells_(Matrix::Zero(side_ * side_, channels)) {}

  [[nodiscard]] int grid() const { return grid_; }
  [[nodiscard]] Eigen::Index channels() const { return cells_.cols(); }
  /// Values from one cell to that `x` across and `y` down from it.
  [[nodiscard]] Eigen::Index step(int x, int y) const { return (y * side_ + x) * channels(); }
  [[nodiscard]] const float* at(int x, int y) const {
    return cells_.data() + step(x + rim_, y + rim_);
  }
  float* at(int x, int y) { return cells_.data() + step(x + rim_, y + rim_); }
  /// All values of one row of the grid.
  Eigen::Map<Eigen::ArrayXf> row(int y) { return {at(0, y), grid_ * channels()}; }

 private:
  int grid_, rim_;
  Eigen::Index side_;
  Matrix cells_;
};

/// The filters that take a layer's errors back to its input.
Matrix transposed(const Convolution& layer);

/// It holds the activations of the last crop, and is for one thread.
class EdgeNetwork {
 public:
  explicit EdgeNetwork(const EdgeHead& head);

  BoxOffsets forward(const std::uint8_t* crop);
  /// Adds each layer's gradient, for the last crop and its four `target` offsets.
  void backward(const float* target, std::span<const Matrix> transposed_layers,
                std::span<Convolution> gradients);

 private:
  // These are in cells from the crop's middle, across the edge.
  [[nodiscard]] float position(int x, int y, int edge) const;
  [[nodiscard]] float in_cells(double offset, int edge) const;
  [[nodiscard]] float vote(int x, int y, int edge) const;
  void set_errors(const float* target);

  const EdgeHead& head_;
  std::vector<PaddedCells> values_, errors_;  ///< Of the input, and after each layer.
  Eigen::ArrayX4f shares_;                    ///< Of each cell in each edge.
  Eigen::Array4f edges_;                      ///< In cells, from the crop's middle.
};

}  // namespace partwise
