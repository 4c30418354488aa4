// The object-to-class distances of Zhang, Zhen and Shao (2014), in the space of one object.
#pragma once

#include <span>

#include "partwise/matrix.h"

namespace partwise {

enum class Metric : std::uint8_t { kManhattan, kSquaredEuclidean };

struct ClassDistanceOptions {
  Metric metric = Metric::kSquaredEuclidean;
  /// If above 0, a class without one of so many nearest references gets the distance to the next.
  int nearest_references = 0;
  /// If above 0, a class that is not among so many nearest gets the distance to the next class.
  int nearest_classes = 0;
};

/// For a query that helped to make a reference: which one, and what its distance is multiplied by
/// to take the query out of it. Infinity takes the reference away.
struct OwnReference {
  int index;
  float factor;
};

/// Queries x classes: the distance to the nearest reference of each class. Class c has the
/// references from class_ends[c - 1] to class_ends[c]. A class that is left with no reference is as
/// far as the farthest other. `own` is empty, or has an entry for each query. Euclidean distances
/// are between vectors rounded to 14 bits of their distance from the most central reference.
Matrix class_distances(const MatrixView& queries, const MatrixView& references,
                       std::span<const int> class_ends, std::span<const OwnReference> own,
                       const ClassDistanceOptions& options);

}  // namespace partwise
