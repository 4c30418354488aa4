// Models from a tree of named fields: Python's dataclasses, or the JSON that they are saved as.
//
// A Node has operator[](name), has(name), number(), text(), items() and tensor(). Fields that
// older formats lack are asked for with has().
#pragma once

#include <string>
#include <vector>

#include "partwise/model.h"
#include "runtime/require.h"

namespace partwise::tree {

struct Tensor {
  std::vector<Eigen::Index> shape;
  std::vector<float> values;
};

template <typename Node, typename Convert>
auto each(const Node& list, Convert convert) {
  std::vector<decltype(convert(list))> out;
  for (const Node& item : list.items()) out.push_back(convert(item));
  return out;
}

template <typename Node>
int whole(const Node& node) {
  require_within("a whole number", node.number(), -2e9, 2e9);
  return static_cast<int>(node.number());
}

template <typename Node>
float real(const Node& node) {
  return static_cast<float>(node.number());
}

template <std::size_t Count, typename Node>
std::vector<Node> exactly(const Node& list) {
  std::vector<Node> items = list.items();
  require(items.size() == Count, "a list has ", items.size(), " values, not ", Count);
  return items;
}

template <typename Node>
Size size(const Node& pair) {
  const auto sides = exactly<2>(pair);
  return {whole(sides[0]), whole(sides[1])};
}

template <typename Node>
Matrix matrix(const Node& node) {
  const Tensor tensor = node.tensor();
  require(tensor.shape.size() == 2, "a matrix must have two axes");
  return Eigen::Map<const Matrix>(tensor.values.data(), tensor.shape[0], tensor.shape[1]);
}

template <typename Node>
Vector vector(const Node& node) {
  const Tensor tensor = node.tensor();
  return Eigen::Map<const Vector>(tensor.values.data(), std::ssize(tensor.values));
}

/// Signed bytes, with a scale for each row or for each column.
template <typename Node>
Matrix dequantised(const Node& node) {
  Matrix codes = matrix(node["codes"]);
  const Matrix scales = matrix(node["scales"]);
  if (scales.rows() == 1 && scales.cols() == codes.cols()) {
    codes.array().rowwise() *= scales.row(0).array();
  } else {
    require(scales.cols() == 1 && scales.rows() == codes.rows(), "scales do not fit their codes");
    codes.array().colwise() *= scales.col(0).array();
  }
  return codes;
}

template <typename Node>
FeatureSpec features(const Node& node) {
  const auto flag = [&](const char* name) { return node[name].number() != 0; };
  const FeatureSpec spec = {whole(node["cell"]),
                            whole(node["interval"]),
                            whole(node["fine_octaves"]),
                            flag("border"),
                            flag("colour"),
                            flag("soft_bins"),
                            node.has("backbone_channels") ? whole(node["backbone_channels"]) : 0,
                            !node.has("hog") || flag("hog"),
                            node.has("shrink") ? whole(node["shrink"]) : 0};
  spec.validate();
  return spec;
}

template <typename Node>
Filter filter(const Node& node) {
  Tensor weights = node.tensor();
  require(weights.shape.size() == 3 && !weights.values.empty(),
          "a filter must be rows x columns x channels");
  return {{static_cast<int>(weights.shape[1]), static_cast<int>(weights.shape[0])},
          std::move(weights.values)};
}

template <typename Node>
Part part(const Node& node) {
  const Size anchor = size(node["anchor"]);
  const auto cost = exactly<4>(node["deformation"]);
  return {filter(node["weights"]),
          anchor.width,
          anchor.height,
          whole(node["octaves_down"]),
          {real(cost[0]), real(cost[1]), real(cost[2]), real(cost[3])},
          real(node["scale_cost"]),
          real(node["cutoff"])};
}

template <typename Node>
Rigid rigid(const Node& node) {
  return {filter(node["weights"]), real(node["bias"]), real(node["screen_offset"])};
}

template <typename Node>
Screen screen(const Node& node) {
  return {filter(node["weights"]), real(node["gate"])};
}

template <typename Node>
Component component(const Node& node) {
  const auto edges = exactly<4>(node["window"]);
  return {filter(node["root"]),
          each(node["parts"], part<Node>),
          real(node["bias"]),
          each(node["scale_prior"], real<Node>),
          {edges[0].number(), edges[1].number(), edges[2].number(), edges[3].number()},
          node["mirrored"].number() != 0,
          node.has("box_regression") ? matrix(node["box_regression"]) : Matrix(),
          node.has("rigid") ? std::optional(rigid(node["rigid"])) : std::nullopt,
          node.has("screen") ? std::optional(screen(node["screen"])) : std::nullopt};
}

template <typename Node>
StarModel star(const Node& node) {
  return {features(node["features"]),
          each(node["components"], component<Node>),
          whole(node["first_level"]),
          real(node["min_cells"]),
          size(node["padding"]),
          node.has("max_shift") ? whole(node["max_shift"]) : kUnbounded,
          whole(node["scale_radius"]),
          real(node["min_margin"]),
          node.has("image_side") ? real(node["image_side"]) : 0,
          node.has("chosen_level") ? std::optional(whole(node["chosen_level"])) : std::nullopt,
          node.has("screen_basis") ? matrix(node["screen_basis"]) : Matrix()};
}

template <typename Node>
View view(const Node& node) {
  using enum View::Kind;
  const std::string kind = node["kind"].text();
  const int part = whole(node["part"]);
  if (kind == "layout") return {kLayout, part};
  if (kind == "aspect") return {kAspect};
  if (kind == "margin") return {kMargin};
  require(kind == "cells", "there is no view of the kind '", kind, "'");
  return {.kind = kCells,
          .part = part,
          .zoom = real(node["zoom"]),
          .size = size(node["size"]),
          .first_channel = whole(node["first_channel"]),
          .channels = whole(node["channels"])};
}

template <typename Node>
KernelTerm term(const Node& node) {
  const std::string base = node["base"].text();
  require(base == "linear" || base == "polynomial" || base == "rbf", "the base kernel is '", base,
          "', but must be 'linear', 'polynomial' or 'rbf'");
  return {whole(node["size"]),
          base == "linear" ? BaseKernel::kLinear
          : base == "rbf"  ? BaseKernel::kRbf
                           : BaseKernel::kPolynomial,
          real(node["gamma"]), real(node["weight"])};
}

template <typename Node>
Projection projection(const Node& node) {
  return {view(node["view"]), dequantised(node["basis"]), vector(node["centre"]),
          term(node["term"])};
}

template <typename Node>
KernelModel kernel(const Node& node) {
  return {real(node["pre_nms_iou"]), each(node["projections"], projection<Node>),
          dequantised(node["support"]), matrix(node["coefficients"]), vector(node["intercepts"])};
}

template <typename Node>
Convolution convolution(const Node& node) {
  return {matrix(node["weights"]), vector(node["bias"]), whole(node["dilation"])};
}

template <typename Node>
EdgeHead edge_head(const Node& node) {
  return {whole(node["grid"]),
          real(node["zoom"]),
          vector(node["centre"]),
          vector(node["scale"]),
          each(node["layers"], convolution<Node>),
          real(node["trust"])};
}

template <typename Node>
Suppression suppression(const Node& node) {
  return {node["overlap"].number(), node["cover"].number(), node["voting"].number()};
}

template <typename Node>
ClassModel class_model(const Node& node) {
  return {suppression(node["suppression"]),
          {real(node["slope"]), real(node["intercept"])},
          real(node["threshold"]),
          node.has("rival_overlap") ? node["rival_overlap"].number() : 1};
}

template <typename Node>
Family family(const Node& node) {
  return {star(node["star"]),
          node.has("kernel") ? std::optional(kernel(node["kernel"])) : std::nullopt,
          each(node["classes"], class_model<Node>),
          whole(node["rotations"]),
          node.has("stretch") ? whole(node["stretch"]) : 0,
          node.has("edges") ? std::optional(edge_head(node["edges"])) : std::nullopt};
}

}  // namespace partwise::tree
