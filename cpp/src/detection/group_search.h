#pragma once

#include <vector>

#include "partwise/detector.h"

namespace partwise {

/// One class's share of the work on one image.
struct Job {
  int label;
  const Detector::Class* model;
  LevelRange levels;
  std::vector<Candidate> candidates;
};

/// Fills in the candidates of classes with equal features: searched, suppressed and rescored.
void search_group(const Pixels& image, std::vector<Job>& jobs, const DetectOptions& options);

}  // namespace partwise
