#pragma once

#include <vector>

#include "partwise/detector.h"

namespace partwise {

/// One family's share of the work on one image.
struct Job {
  int family;
  const Detector::Stages* model;
  LevelRange levels;
  std::vector<Candidate> candidates;
};

/// Fills in the candidates of families with equal features: searched, suppressed and rescored.
void search_group(const Pixels& image, std::vector<Job>& jobs, const DetectOptions& options);

}  // namespace partwise
