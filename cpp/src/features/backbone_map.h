#pragma once

#include "partwise/features.h"

namespace partwise {

/// Resamples the image's backbone map into the last channels of each level.
void fill_backbone_channels(const Pixels& image, const FeatureSpec& spec,
                            const std::map<int, FeatureMap>& levels);

}  // namespace partwise
