// Gradient descent for the edge head. Its filters take Muon's steps (Jordan et al., 2024), which
// are as long in every direction. The last layer and the biases take Adam's.
#include <cmath>

#include "detection/edge_network.h"
#include "partwise/runtime.h"
#include "runtime/require.h"

namespace partwise {
namespace {

using Layers = std::vector<Convolution>;

/// A batch is summed in so many pieces, on however many threads.
constexpr std::size_t kPieces = 8;
constexpr float kMomentum = 0.9F, kMemory = 0.99F;

Layers zeros_like(Layers layers) {
  for (Convolution& layer : layers) {
    layer.weights.setZero();
    layer.bias.setZero();
  }
  return layers;
}

/// The same singular vectors with singular values near 1, by Newton and Schulz's iteration.
Matrix orthogonalised(Matrix matrix) {
  matrix /= matrix.norm() + 1e-20F;
  for (int step = 0; step < 5; ++step) {
    const Matrix gram = product(matrix, matrix, true);
    Matrix polynomial = 2.0315F * product(gram, gram) - 4.775F * gram;
    polynomial.diagonal().array() += 3.4445F;
    matrix = product(matrix, polynomial);
  }
  return matrix;
}

class Optimiser {
 public:
  explicit Optimiser(const Layers& layers) : means_(zeros_like(layers)), squares_(means_) {}

  void step(Layers& layers, const Layers& gradients, float rate, float filter_rate) {
    const auto count = static_cast<float>(++steps_);
    rate *= std::sqrt(1 - std::pow(kMemory, count)) / (1 - std::pow(kMomentum, count));
    parallel_for(layers.size(), [&](std::size_t i) {
      // The constants keep those of a dead unit from becoming denormal.
      const auto blended = [&](auto field) {
        return kMomentum * (means_[i].*field).array() +
               (1 - kMomentum) * (gradients[i].*field).array() + 1e-12F;
      };
      const auto adam = [&](auto field) {
        auto mean = (means_[i].*field).array(), square = (squares_[i].*field).array();
        mean = blended(field);
        square = kMemory * square + (1 - kMemory) * (gradients[i].*field).array().square() + 1e-16F;
        (layers[i].*field).array() -= rate * mean / square.sqrt();
      };
      adam(&Convolution::bias);
      if (i + 1 == layers.size()) return adam(&Convolution::weights);
      means_[i].weights = blended(&Convolution::weights);
      layers[i].weights -= filter_rate * orthogonalised(blended(&Convolution::weights));
    });
  }

 private:
  Layers means_, squares_;
  int steps_ = 0;
};

/// Leaves the sum in the first.
void add_up(std::vector<Layers>& pieces) {
  for (const Layers& piece : std::span(pieces).subspan(1)) {
    for (std::size_t i = 0; i < piece.size(); ++i) {
      pieces[0][i].weights += piece[i].weights;
      pieces[0][i].bias += piece[i].bias;
    }
  }
}

}  // namespace

EdgeHead fit_edge_head(EdgeHead head, const Eigen::Ref<const ByteMatrix>& crops,
                       const MatrixView& targets, std::span<const int> order,
                       const EdgeTrainingOptions& options) {
  head.validate();
  require(crops.cols() == head.centre.size() * head.grid * head.grid &&
              targets.rows() == crops.rows() && targets.cols() == 4,
          "the crops and targets do not fit the edge head");
  require_within("batch", options.batch, 1, 1e6);
  for (const int i : order) require_within("an index", i, 0, static_cast<double>(crops.rows() - 1));
  std::vector<Matrix> weights(head.layers.size()), transposed(head.layers.size());
  std::vector<EdgeNetwork> networks(std::min<std::size_t>(thread_count(), kPieces),
                                    EdgeNetwork(head, weights));
  std::vector<Layers> gradients(kPieces);
  Optimiser optimiser(head.layers);
  for (std::size_t first = 0; first < order.size(); first += options.batch) {
    check_interrupt();
    const std::size_t end = std::min(first + options.batch, order.size());
    parallel_for(head.layers.size(), [&](std::size_t i) {
      weights[i] = transformed_weights(head.layers[i]);
      transposed[i] = transposed_weights(head.layers[i], weights[i]);
    });
    parallel_for(networks.size(), [&](std::size_t worker) {
      EdgeNetwork& network = networks[worker];
      for (std::size_t piece = worker; piece < kPieces; piece += networks.size()) {
        for (std::size_t i = first + piece; i < end; i += kPieces) {
          network.forward(crops.row(order[i]).data());
          network.backward(targets.row(order[i]).data(), transposed);
        }
        gradients[piece] = network.take_gradients();
      }
    });
    const float done = static_cast<float>(first + end) / static_cast<float>(2 * order.size());
    const float pace = std::min(10 * done, (1 - done) / 0.9F);
    add_up(gradients);
    optimiser.step(head.layers, gradients[0], pace * options.rate, pace * options.filter_rate);
  }
  return head;
}

}  // namespace partwise
