// Detectors of formats 1 and 2, as format 3 has them. Its twin is partwise/models/migration.py.
#pragma once

#include <nlohmann/json.hpp>

#include "runtime/require.h"

namespace partwise {

/// The views were a list of their own, and each projection said at which value it began. After
/// the views came each part's layout, the aspect and the linear margin.
inline void give_projections_their_views(nlohmann::json& kernel, std::size_t parts) {
  nlohmann::json views = kernel.at("views");
  for (nlohmann::json& view : views) view["kind"] = "cells";
  for (std::size_t part = 0; part < parts; ++part) {
    views.push_back({{"kind", "layout"}, {"part", part}});
  }
  views.push_back({{"kind", "aspect"}, {"part", -1}});
  views.push_back({{"kind", "margin"}, {"part", -1}});
  // Every detector had a projection for each of them, in their order.
  nlohmann::json& projections = kernel.at("projections");
  require(projections.size() == views.size(), "its projections do not fit its views");
  for (std::size_t i = 0; i < views.size(); ++i) projections.at(i)["view"] = views.at(i);
}

/// A class becomes a family of one.
inline void migrate_class(nlohmann::json& model) {
  nlohmann::json own;
  for (const char* key : {"name", "suppression", "slope", "intercept", "threshold"}) {
    own[key] = model.at(key);
  }
  model["classes"] = nlohmann::json::array({own});
  nlohmann::json& star = model.at("star");
  star["min_margin"] = star.at("floor");
  nlohmann::json& features = star.at("features");
  if (features.contains("supplied")) features["backbone_channels"] = features.at("supplied");
  if (nlohmann::json& kernel = model.at("kernel"); !kernel.is_null()) {
    kernel["pre_nms_iou"] = kernel.at("thinning");
    give_projections_their_views(kernel, star.at("components").at(0).at("parts").size());
  }
}

}  // namespace partwise
