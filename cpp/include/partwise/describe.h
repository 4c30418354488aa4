// An object as a vector, read from the pyramid that found it.
#pragma once

#include <span>

#include "partwise/search.h"

namespace partwise {

/// The number of values that a view gives. Cells are rows x columns x channels.
Eigen::Index length_of(const View& view);
/// The same for all `views`. Throws std::invalid_argument if one does not fit the model.
Eigen::Index description_size(const StarModel& model, std::span<const View> views);

/// One row for each candidate, with the views one after another. They resample the cells of the
/// nearest level in the octave below the root; no feature is computed anew. A mirrored component's
/// candidate is flipped, so that all face one way. Every component must have the same number of
/// parts.
Matrix describe(const StarSearch& star, const Pyramid& pyramid, std::span<const View> views,
                std::span<const Candidate> candidates);

/// What the linear stage multiplied, for candidates of one component or of its mirror image, of
/// which all or none are rigid.
struct WindowFeatures {
  ByteMatrix cells;      ///< The quantised cells under the root and then under each part.
  Matrix displacements;  ///< For each part dx^2, dx, dy^2, dy and the square of the levels moved.
};

WindowFeatures window_features(const StarSearch& star, const Pyramid& pyramid,
                               std::span<const Candidate> candidates);

}  // namespace partwise
