#include "detection/edge_network.h"

#include <cmath>

#include "simd/loops.h"

namespace partwise {
namespace {

using Eigen::Index;

/// In cells. Below it, an error's loss is quadratic.
constexpr float kSmoothing = 0.1F;

float slope(float error) { return std::clamp(error / kSmoothing, -1.0F, 1.0F); }
float miss(float error) { return slope(error) * (error - slope(error) * kSmoothing / 2); }

/// From a cell to each that a layer reads for it.
std::vector<std::ptrdiff_t> taps_of(const Convolution& layer, const PaddedCells& in) {
  std::vector<std::ptrdiff_t> taps(layer.taps());
  for (int tap = 0; tap < layer.taps(); ++tap) {
    taps[tap] = in.step(tap % 3 - 1, tap / 3 - 1) * layer.dilation;
  }
  return taps;
}

/// Adds to `out`.
void convolve(const Convolution& layer, const Matrix& weights, const PaddedCells& in,
              PaddedCells& out) {
  const std::vector<std::ptrdiff_t> taps = taps_of(layer, in);
  for (int y = 0; y < in.grid(); ++y) {
    simd::loops().add_product({.left = in.at(0, y),
                               .starts = taps.data(),
                               .row_stride = in.channels(),
                               .step = 1,
                               .right = weights.data(),
                               .run_stride = in.channels() * out.channels(),
                               .rows = in.grid(),
                               .columns = static_cast<int>(out.channels()),
                               .runs = layer.taps(),
                               .run_length = static_cast<int>(in.channels()),
                               .out = out.at(0, y)});
  }
}

void add_gradient(const PaddedCells& in, PaddedCells& errors, Convolution& gradient) {
  const int grid = in.grid();
  std::vector<std::ptrdiff_t> rows(grid);
  for (int y = 0; y < grid; ++y) {
    rows[y] = in.step(0, y);
    gradient.bias += errors.row(y).reshaped(errors.channels(), grid).rowwise().sum().matrix();
  }
  float* out = gradient.weights.data();
  for (const std::ptrdiff_t tap : taps_of(gradient, in)) {
    simd::loops().add_product({.left = in.at(0, 0) + tap,
                               .starts = rows.data(),
                               .row_stride = 1,
                               .step = in.channels(),
                               .right = errors.at(0, 0),
                               .run_stride = errors.step(0, 1),
                               .rows = static_cast<int>(in.channels()),
                               .columns = static_cast<int>(errors.channels()),
                               .runs = grid,
                               .run_length = grid,
                               .out = out});
    out += in.channels() * errors.channels();
  }
}

}  // namespace

Matrix transposed(const Convolution& layer) {
  const Index taps = layer.taps(), in = layer.weights.rows() / taps, out = layer.weights.cols();
  Matrix back(taps * out, in);
  for (Index tap = 0; tap < taps; ++tap) {
    back.middleRows((taps - 1 - tap) * out, out) =
        layer.weights.middleRows(tap * in, in).transpose();
  }
  return back;
}

EdgeNetwork::EdgeNetwork(const EdgeHead& head) : head_(head), shares_(head.grid * head.grid, 4) {
  const int rim = std::ranges::max(head.layers, {}, &Convolution::dilation).dilation;
  values_.emplace_back(head.grid, head.layers[0].dilation, head.centre.size());
  for (const Convolution& layer : head.layers) {
    values_.emplace_back(head.grid, rim, layer.weights.cols());
  }
}

float EdgeNetwork::position(int x, int y, int edge) const {
  return static_cast<float>(2 * (edge % 2 == 0 ? x : y) + 1 - head_.grid) / 2;
}

float EdgeNetwork::in_cells(double offset, int edge) const {
  return static_cast<float>((offset + (edge < 2 ? -0.5 : 0.5)) * head_.grid / head_.zoom);
}

float EdgeNetwork::vote(int x, int y, int edge) const {
  return position(x, y, edge) + values_.back().at(x, y)[4 + edge];
}

BoxOffsets EdgeNetwork::forward(const std::uint8_t* crop) {
  const int grid = head_.grid;
  const Index channels = head_.centre.size();
  const float *centre = head_.centre.data(), *scale = head_.scale.data();
  for (int cell = 0; cell < grid * grid; ++cell, crop += channels) {
    float* __restrict out = values_[0].at(cell % grid, cell / grid);
    for (Index i = 0; i < channels; ++i)
      out[i] = (static_cast<float>(crop[i]) - centre[i]) * scale[i];
  }
  for (std::size_t i = 0; i < head_.layers.size(); ++i) {
    const Convolution& layer = head_.layers[i];
    PaddedCells &in = values_[i], &out = values_[i + 1];
    for (int y = 0; y < grid; ++y) {
      for (int x = 0; x < grid; ++x) std::ranges::copy(layer.bias, out.at(x, y));
      if (layer.dilation > 0) out.row(y) += in.row(y);
    }
    convolve(layer, layer.weights, in, out);
    for (int y = 0; y < grid && i + 1 < head_.layers.size(); ++y)
      out.row(y) = out.row(y).cwiseMax(0.0F);
  }
  BoxOffsets offsets;
  for (int edge = 0; edge < 4; ++edge) {
    auto shares = shares_.col(edge);
    for (int cell = 0; cell < grid * grid; ++cell) {
      const int x = cell % grid, y = cell / grid;
      // With this, an untrained head leaves the box as it is.
      const float away = position(x, y, edge) - in_cells(0, edge);
      shares[cell] = values_.back().at(x, y)[edge] - away * away / 4;
    }
    // The floor keeps the gradients from becoming denormal, which is slow.
    shares = (shares - shares.maxCoeff()).cwiseMax(-20.0F).exp();
    shares /= shares.sum();
    edges_[edge] = 0;
    for (int cell = 0; cell < grid * grid; ++cell) {
      edges_[edge] += shares[cell] * vote(cell % grid, cell / grid, edge);
    }
    offsets[edge] = double{edges_[edge]} * head_.zoom / grid + (edge < 2 ? 0.5 : -0.5);
  }
  return offsets;
}

// The loss is the sum of three misses: the edge's, its votes' under their shares, and the mean of
// the votes within two cells of it. The last two teach many cells at once, and so save most steps.
void EdgeNetwork::set_errors(const float* target) {
  const int grid = head_.grid;
  for (int y = 0; y < grid; ++y) errors_.back().row(y).setZero();
  for (int edge = 0; edge < 4; ++edge) {
    const float wanted = in_cells(target[edge], edge), overall = slope(edges_[edge] - wanted);
    float mean_miss = 0;
    for (int cell = 0; cell < grid * grid; ++cell) {
      mean_miss += shares_(cell, edge) * miss(vote(cell % grid, cell / grid, edge) - wanted);
    }
    for (int cell = 0; cell < grid * grid; ++cell) {
      const int x = cell % grid, y = cell / grid;
      float* error = errors_.back().at(x, y);
      const float own = vote(x, y, edge), share = shares_(cell, edge);
      error[edge] = share * (overall * (own - edges_[edge]) + miss(own - wanted) - mean_miss);
      error[4 + edge] = share * (overall + slope(own - wanted));
      const float away = std::abs(position(x, y, edge) - wanted);
      if (away < 2) error[4 + edge] += slope(own - wanted) / static_cast<float>(4 * grid);
    }
  }
}

void EdgeNetwork::backward(const float* target, std::span<const Matrix> transposed_layers,
                           std::span<Convolution> gradients) {
  const int grid = head_.grid;
  if (errors_.empty()) errors_ = values_;
  set_errors(target);
  for (std::size_t i = head_.layers.size(); i-- > 0;) {
    PaddedCells &after = errors_[i + 1], &before = errors_[i];
    add_gradient(values_[i], after, gradients[i]);
    if (i == 0) break;
    for (int y = 0; y < grid; ++y) {
      if (head_.layers[i].dilation > 0) {
        before.row(y) = after.row(y);
      } else {
        before.row(y).setZero();
      }
    }
    convolve(head_.layers[i], transposed_layers[i], after, before);
    for (int y = 0; y < grid; ++y) {
      float* __restrict error = before.at(0, y);
      const float* value = values_[i].at(0, y);
      for (Index k = 0, end = grid * before.channels(); k < end; ++k) {
        const float own = error[k];  // Read either way, so that the loop needs no branch.
        error[k] = value[k] > 0 ? own : 0;
      }
    }
  }
}

}  // namespace partwise
