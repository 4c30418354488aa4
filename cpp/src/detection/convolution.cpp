#include "detection/convolution.h"

#include <algorithm>
#include <utility>

#include "simd/loops.h"

namespace partwise {
namespace {

using Eigen::Index;
using simd::TileTransform;

constexpr Index kPositions = 25;
constexpr std::ptrdiff_t kOneRun = 0;

/// out = left x right, where `left` is rows x inner, or with `transposed` inner x rows.
simd::Product plain_product(const float* left, bool transposed, const float* right, Index rows,
                            Index inner, Index columns, float* out) {
  return {.left = left,
          .starts = &kOneRun,
          .row_stride = transposed ? 1 : inner,
          .step = transposed ? rows : 1,
          .right = right,
          .rows = static_cast<int>(rows),
          .columns = static_cast<int>(columns),
          .runs = 1,
          .run_length = static_cast<int>(inner),
          .out = out,
          .adds = false};
}

/// Between the nine taps of a filter and the 25 positions of its transform.
Matrix transform_filter(const Matrix& from, bool back) {
  const Index size = from.size() / (back ? kPositions : 9);
  Matrix to = Matrix::Zero((back ? 9 : kPositions) * size / from.cols(), from.cols());
  simd::loops().transform_tile(
      {TileTransform::kFilter, back, from.data(), to.data(), size, 3 * size, size, size});
  return to;
}

/// A 1 x 1 filter's, added to `out`.
void add_cell_products(const Matrix& weights, const PaddedCells& in, PaddedCells& out) {
  for (int y = 0; y < in.grid(); ++y) {
    simd::Product row = plain_product(in.at(0, y), false, weights.data(), in.grid(), in.channels(),
                                      out.channels(), out.at(0, y));
    row.adds = true;
    simd::loops().multiply(row);
  }
}

}  // namespace

void PaddedCells::clear_rim() {
  for (int y = 0; y < grid_ + rim_; ++y) {
    std::fill(at(y < grid_ ? grid_ : 0, y), at(grid_ + rim_, y), 0.0F);
  }
}

Matrix product(const Matrix& left, const Matrix& right, bool transposed) {
  Matrix out(transposed ? left.cols() : left.rows(), right.cols());
  simd::loops().multiply(plain_product(left.data(), transposed, right.data(), out.rows(),
                                       right.rows(), out.cols(), out.data()));
  return out;
}

Matrix transformed_weights(const Convolution& layer) {
  return layer.dilation > 0 ? transform_filter(layer.weights, false) : layer.weights;
}

Matrix transposed_weights(const Convolution& layer, const Matrix& transformed) {
  const Index in = layer.weights.rows() / layer.taps(), out = layer.weights.cols();
  Matrix back(transformed.rows() / in * out, in);
  for (Index position = 0; position < transformed.rows() / in; ++position) {
    back.middleRows(position * out, out) = transformed.middleRows(position * in, in).transpose();
  }
  return back;
}

Convolver::Convolver(const Convolution& layer, int grid) : dilation_(layer.dilation), grid_(grid) {
  Index rows = layer.weights.rows();
  if (dilation_ > 0) {
    for (int x = 0; x < grid; ++x) {
      if (x / dilation_ % 3 == 0) starts_.push_back(x);
    }
    // Rows that lay a power of two apart would compete for the same lines of the cache.
    const Index length = tile_count() * layer.weights.cols() + 16;
    inputs_.resize(kPositions, length);
    outputs_.resize(kPositions, length);
    rows = rows / 9 * kPositions;
  }
  gradient_.resize(rows, layer.weights.cols());
}

int Convolver::rim() const {
  return dilation_ > 0 ? std::max(dilation_, starts_.back() + 3 * dilation_ + 1 - grid_) : 0;
}

void Convolver::transform(bool inputs, const PaddedCells& cells, Matrix& tiles) const {
  const int lead = inputs ? dilation_ : 0;
  float* to = tiles.data();
  for (const int y : starts_) {
    for (const int x : starts_) {
      simd::loops().transform_tile({inputs ? TileTransform::kInputs : TileTransform::kOutputs,
                                    false, cells.at(x - lead, y - lead), to,
                                    cells.step(dilation_, 0), cells.step(0, dilation_),
                                    tiles.cols(), cells.channels()});
      to += cells.channels();
    }
  }
}

void Convolver::add_back(bool inputs, const Matrix& tiles, PaddedCells& cells) const {
  const int lead = inputs ? dilation_ : 0;
  const float* from = tiles.data();
  for (const int y : starts_) {
    for (const int x : starts_) {
      simd::loops().transform_tile({inputs ? TileTransform::kInputs : TileTransform::kOutputs, true,
                                    from, cells.at(x - lead, y - lead), cells.step(dilation_, 0),
                                    cells.step(0, dilation_), tiles.cols(), cells.channels()});
      from += cells.channels();
    }
  }
  cells.clear_rim();
}

void Convolver::multiply(const Matrix& tiles, const Matrix& weights, Matrix& out) const {
  const Index channels = weights.cols(), count = tile_count();
  for (Index i = 0; i < kPositions; ++i) {
    simd::loops().multiply(plain_product(&tiles(i, 0), false, &weights(i * channels, 0), count,
                                         channels, channels, &out(i, 0)));
  }
}

void Convolver::forward(const Matrix& weights, const PaddedCells& in, PaddedCells& out) {
  if (dilation_ == 0) return add_cell_products(weights, in, out);
  transform(true, in, inputs_);
  multiply(inputs_, weights, outputs_);
  add_back(false, outputs_, out);
}

void Convolver::learn(const PaddedCells& in, const PaddedCells& errors) {
  const bool adds = std::exchange(has_gradient_, true);
  const Index rows = in.channels(), columns = errors.channels();
  if (dilation_ == 0) {
    std::vector<std::ptrdiff_t> lines(grid_);
    for (int y = 0; y < grid_; ++y) lines[y] = in.step(0, y);
    simd::Product all =
        plain_product(in.at(0, 0), true, errors.at(0, 0), rows, grid_, columns, gradient_.data());
    all.starts = lines.data();
    all.run_stride = errors.step(0, 1);
    all.runs = grid_;
    all.adds = adds;
    return simd::loops().multiply(all);
  }
  transform(false, errors, outputs_);
  for (Index i = 0; i < kPositions; ++i) {
    simd::Product one = plain_product(&inputs_(i, 0), true, &outputs_(i, 0), rows, tile_count(),
                                      columns, &gradient_(i * rows, 0));
    one.adds = adds;
    simd::loops().multiply(one);
  }
}

void Convolver::backward(const Matrix& weights, const PaddedCells& errors, PaddedCells& before) {
  if (dilation_ == 0) return add_cell_products(weights, errors, before);
  multiply(outputs_, weights, inputs_);
  add_back(true, inputs_, before);
}

Matrix Convolver::take_gradient() {
  if (!std::exchange(has_gradient_, false)) gradient_.setZero();
  return dilation_ > 0 ? transform_filter(gradient_, true) : gradient_;
}

}  // namespace partwise
