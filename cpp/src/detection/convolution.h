// One layer of the edge head, forwards and backwards.
//
// A 3 x 3 filter takes Winograd's form (Lavin and Gray, 2016): a tile of 3 x 3 outputs needs 25
// products of matrices, one for each position of its transform, and not 81. A 1 x 1 filter is a
// plain product.
#pragma once

#include <vector>

#include "partwise/model.h"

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
  /// To the right and below, where tiles overhang the grid.
  void clear_rim();

 private:
  int grid_, rim_;
  Eigen::Index side_;
  Matrix cells_;
};

/// left x right, or with `left` transposed. The columns of `right` are a multiple of 16.
Matrix product(const Matrix& left, const Matrix& right, bool transposed = false);

/// (positions x inputs) x outputs.
Matrix transformed_weights(const Convolution& layer);
/// Of transformed weights, those that take a layer's errors back to its input.
Matrix transposed_weights(const Convolution& layer, const Matrix& transformed);

/// It remembers its last input, and is for one thread.
class Convolver {
 public:
  Convolver(const Convolution& layer, int grid);

  /// The cells that it needs around the grid.
  [[nodiscard]] int rim() const;
  /// Adds to `out`.
  void forward(const Matrix& weights, const PaddedCells& in, PaddedCells& out);
  /// Adds to its gradient, for the errors of the last output.
  void learn(const PaddedCells& in, const PaddedCells& errors);
  /// After `learn`, adds the errors of the input to `before`.
  void backward(const Matrix& weights, const PaddedCells& errors, PaddedCells& before);
  /// That of the weights, since the last call.
  Matrix take_gradient();

 private:
  [[nodiscard]] Eigen::Index tile_count() const {
    return std::ssize(starts_) * std::ssize(starts_);
  }
  /// Each tile's transform: a row for each position, which holds tiles x channels.
  void transform(bool inputs, const PaddedCells& cells, Matrix& tiles) const;
  void add_back(bool inputs, const Matrix& tiles, PaddedCells& cells) const;
  void multiply(const Matrix& tiles, const Matrix& weights, Matrix& out) const;

  int dilation_, grid_;
  std::vector<int> starts_;  ///< Of the tiles, along each axis.
  Matrix inputs_, outputs_, gradient_;
  bool has_gradient_ = false;
};

}  // namespace partwise
