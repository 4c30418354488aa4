#pragma once

#include "partwise/features.h"

namespace partwise {

/// Resamples the image's supplied map into the last channels of each level.
void fill_supplied_channels(const Pixels& image, const FeatureSpec& spec,
                            const std::map<int, FeatureMap>& levels);

}  // namespace partwise
