#pragma once

#include "partwise/features.h"

namespace partwise {

/// Of an image's maps, the coarsest that still has two cells across `unit` pixels; or the finest.
const BackboneMap& nearest_map(const Pixels& image, double unit);

/// Resamples the image's backbone map into the last channels of each level.
void fill_backbone_channels(const Pixels& image, const FeatureSpec& spec,
                            const std::map<int, FeatureMap>& levels);

}  // namespace partwise
