#include "detection/edge_network.h"

#include <algorithm>

namespace partwise {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;

/// In cells. Below it, an error's loss is quadratic.
constexpr float kSmoothing = 0.1F;

float slope(float error) { return std::clamp(error / kSmoothing, -1.0F, 1.0F); }

}  // namespace

EdgeNetwork::EdgeNetwork(const EdgeHead& head, std::span<const Matrix> weights)
    : head_(head), weights_(weights), positions_(head.grid * head.grid, 4) {
  int rim = 0;
  for (const Convolution& layer : head.layers) {
    rim = std::max(rim, layers_.emplace_back(layer, head.grid).rim());
    bias_gradients_.emplace_back(Vector::Zero(layer.bias.size()));
  }
  values_.emplace_back(head.grid, layers_[0].rim(), head.centre.size());
  for (const Convolution& layer : head.layers) {
    values_.emplace_back(head.grid, rim, layer.weights.cols());
  }
  const float half = static_cast<float>(head.grid - 1) / 2;
  const ArrayXf line = ArrayXf::LinSpaced(head.grid, -half, half);
  positions_.col(0) = positions_.col(2) = line.replicate(head.grid, 1);
  positions_.col(1) = positions_.col(3) = line.transpose().replicate(head.grid, 1).reshaped();
  votes_ = shares_ = positions_;
}

float EdgeNetwork::in_cells(double offset, int edge) const {
  return static_cast<float>((offset + (edge < 2 ? -0.5 : 0.5)) * head_.grid / head_.zoom);
}

void EdgeNetwork::standardise(const std::uint8_t* crop) {
  const Index channels = head_.centre.size();
  const float *centre = head_.centre.data(), *scale = head_.scale.data();
  for (int y = 0; y < head_.grid; ++y) {
    for (int x = 0; x < head_.grid; ++x, crop += channels) {
      float* __restrict out = values_[0].at(x, y);
      for (Index i = 0; i < channels; ++i) {
        out[i] = (static_cast<float>(crop[i]) - centre[i]) * scale[i];
      }
    }
  }
}

BoxOffsets EdgeNetwork::forward(const std::uint8_t* crop) {
  const int grid = head_.grid;
  standardise(crop);
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const Convolution& layer = head_.layers[i];
    PaddedCells &in = values_[i], &out = values_[i + 1];
    const ArrayXf biases = layer.bias.replicate(grid, 1);
    for (int y = 0; y < grid; ++y) {
      if (layer.dilation > 0) {
        out.row(y) = biases + in.row(y);
      } else {
        out.row(y) = biases;
      }
    }
    layers_[i].forward(weights_[i], in, out);
    for (int y = 0; y < grid && i + 1 < layers_.size(); ++y) out.row(y) = out.row(y).cwiseMax(0.0F);
  }
  return count_votes();
}

BoxOffsets EdgeNetwork::count_votes() {
  for (int y = 0, cell = 0; y < head_.grid; ++y) {
    for (int x = 0; x < head_.grid; ++x, ++cell) {
      shares_.row(cell) = Eigen::Array4f::Map(values_.back().at(x, y));
      votes_.row(cell) = Eigen::Array4f::Map(values_.back().at(x, y) + 4);
    }
  }
  votes_ += positions_;
  BoxOffsets offsets;
  for (int edge = 0; edge < 4; ++edge) {
    auto shares = shares_.col(edge);
    // With this, an untrained head leaves the box as it is.
    shares -= (positions_.col(edge) - in_cells(0, edge)).square() / 4;
    // The floor keeps the gradients from becoming denormal, which is slow.
    shares = (shares - shares.maxCoeff()).cwiseMax(-20.0F).exp();
    shares /= shares.sum();
    edges_[edge] = (shares * votes_.col(edge)).sum();
    offsets[edge] = double{edges_[edge]} * head_.zoom / head_.grid + (edge < 2 ? 0.5 : -0.5);
  }
  return offsets;
}

// The loss is the sum of three misses: the edge's, its votes' under their shares, and the mean of
// the votes within two cells of it. The last two teach many cells at once, and so save most steps.
void EdgeNetwork::set_errors(const float* target) {
  const int grid = head_.grid;
  Eigen::ArrayXXf errors(grid * grid, 8);
  for (int edge = 0; edge < 4; ++edge) {
    const float wanted = in_cells(target[edge], edge), overall = slope(edges_[edge] - wanted);
    const auto votes = votes_.col(edge), shares = shares_.col(edge);
    const ArrayXf slopes = (votes - wanted).unaryExpr([](float error) { return slope(error); });
    const ArrayXf misses = slopes * (votes - wanted - slopes * (kSmoothing / 2));
    const auto is_near = ((positions_.col(edge) - wanted).abs() < 2).cast<float>();
    errors.col(edge) =
        shares * (overall * (votes - edges_[edge]) + misses - (shares * misses).sum());
    errors.col(4 + edge) =
        shares * (overall + slopes) + is_near * slopes / static_cast<float>(4 * grid);
  }
  for (int y = 0, cell = 0; y < grid; ++y) {
    for (int x = 0; x < grid; ++x, ++cell) {
      ArrayXf::Map(errors_.back().at(x, y), 8) = errors.row(cell);
    }
  }
}

void EdgeNetwork::backward(const float* target, std::span<const Matrix> transposed_weights) {
  const int grid = head_.grid;
  if (errors_.empty()) {
    errors_ = values_;
    for (int y = 0; y < grid; ++y) errors_.back().row(y).setZero();
  }
  set_errors(target);
  for (std::size_t i = layers_.size(); i-- > 0;) {
    PaddedCells &after = errors_[i + 1], &before = errors_[i];
    ArrayXf sums = after.row(0);
    for (int y = 1; y < grid; ++y) sums += after.row(y);
    bias_gradients_[i] += Matrix::Map(sums.data(), grid, after.channels()).colwise().sum();
    layers_[i].learn(values_[i], after);
    if (i == 0) break;
    for (int y = 0; y < grid; ++y) {
      if (head_.layers[i].dilation > 0) {
        before.row(y) = after.row(y);
      } else {
        before.row(y).setZero();
      }
    }
    layers_[i].backward(transposed_weights[i], after, before);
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

std::vector<Convolution> EdgeNetwork::take_gradients() {
  std::vector<Convolution> gradients;
  gradients.reserve(layers_.size());
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    gradients.push_back({layers_[i].take_gradient(), bias_gradients_[i]});
    bias_gradients_[i].setZero();
  }
  return gradients;
}

}  // namespace partwise
