#include "partwise/model.h"

#include <cmath>
#include <utility>

#include "runtime/require.h"

namespace partwise {
namespace {

constexpr double kLargest = 1e12;

void validate_part(const Part& part, int channels, int max_shift) {
  part.filter.validate(channels);
  require_within("octaves_down", part.octaves_down, 0, 2);
  for (const int anchor : {part.anchor_x, part.anchor_y}) {
    require_within("an anchor", anchor, -kMaxFilterSide, 4 * kMaxFilterSide);
  }
  const Deformation& cost = part.deformation;
  for (const float value : {cost.ax, cost.bx, cost.ay, cost.by, part.scale_cost}) {
    require_within("a deformation cost", value, -kLargest, kLargest);
  }
  require(max_shift <= kLongestConcaveReach || (cost.ax >= 0 && cost.ay >= 0),
          "a part that may move far must not gain by it");
}

}  // namespace

void Filter::validate(int channels) const {
  require_within("a filter's width", size.width, 1, kMaxFilterSide);
  require_within("a filter's height", size.height, 1, kMaxFilterSide);
  require(std::cmp_equal(weights.size(), size.width * size.height * channels),
          "a filter must have ", channels, " channels");
  for (const float weight : weights) require_within("a weight", weight, -kLargest, kLargest);
}

void EdgeHead::validate() const {
  require_within("the edge head's grid", grid, 4, 64);
  require_within("the edge head's zoom", zoom, 1, 4);
  require_within("the edge head's trust", trust, 0, 1);
  require_within("the edge head's layers", static_cast<double>(layers.size()), 1, 16);
  Eigen::Index channels = centre.size();
  require(channels > 0 && scale.size() == channels, "the edge head's scale does not fit");
  for (const Convolution& layer : layers) {
    const Eigen::Index outputs = layer.weights.cols();
    require_within("a dilation", layer.dilation, 0, grid);
    require(layer.weights.rows() == layer.taps() * channels && layer.bias.size() == outputs &&
                outputs > 0 && outputs % 16 == 0 && (layer.dilation == 0 || outputs == channels),
            "the edge head's layers do not fit each other");
    channels = outputs;
  }
}

void StarModel::validate() const {
  features.validate();
  require(!components.empty(), "a model needs a component");
  require_within("first_level", first_level, -6 * features.interval, 16 * features.interval);
  require_within("min_cells", min_cells, 1, kMaxFilterSide);
  require_within("the padding's width", padding.width, 0, kMaxFilterSide);
  require_within("the padding's height", padding.height, 0, kMaxFilterSide);
  require_within("max_shift", max_shift, 0, kUnbounded);
  require_within("scale_radius", scale_radius, 0, 8);
  require(!std::isnan(min_margin), "min_margin is NaN");
  require_within("chosen_level", chosen_level.value_or(first_level), first_level,
                 16 * features.interval);
  require_within("image_side", image_side, 0, 1e9);
  for (const Component& component : components) {
    require(component.rigid.has_value() == components[0].rigid.has_value(),
            "all components or none must have a rigid filter");
    if (const std::optional<Rigid>& rigid = component.rigid) {
      rigid->filter.validate(features.channels());
      require(rigid->filter.size == component.root.size,
              "a rigid filter must have its root's size");
    }
    if (const std::optional<Screen>& screen = component.screen) {
      screen->filter.validate(kScreenChannels);
      require(screen->filter.size == component.root.size, "a screen must have its root's size");
      require(screen_basis.rows() == kScreenChannels &&
                  screen_basis.cols() == features.channels() + 1 &&
                  (screen_basis.array().abs() < 1e4).all(),
              "screen_basis does not fit the features");
    }
    component.root.validate(features.channels());
    for (const Part& part : component.parts) validate_part(part, features.channels(), max_shift);
    const Box& window = component.window;
    for (const double edge : {window.x1, window.y1, window.x2, window.y2}) {
      require_within("a window's edge", edge, -kMaxFilterSide, 2 * kMaxFilterSide);
    }
    require(window.width() >= 0.5 && window.height() >= 0.5, "a window is under half a cell");
    const Matrix& regression = component.box_regression;
    require(regression.size() == 0 ||
                (regression.rows() == 4 && regression.allFinite() &&
                 std::cmp_equal(regression.cols(), 2 * component.parts.size() + 3)),
            "box_regression does not fit its component's parts");
  }
}

}  // namespace partwise
