// Runs every inner loop on fixed inputs, without Python, so that builds can be compared: for other
// processors under an emulator, by other compilers, and without OpenMP.
//
//   core_checks MODEL > results.txt       prints the results
//   core_checks MODEL results.txt         compares with them, on every usable instruction set
#include <cmath>
#include <fstream>
#include <iostream>
#include <map>

#include "partwise/detector.h"
#include "partwise/filter_bank.h"
#include "partwise/model_file.h"
#include "partwise/object_to_class.h"
#include "partwise/pyramid_match.h"
#include "partwise/runtime.h"
#include "partwise/svm.h"

namespace partwise {
namespace {

using Results = std::map<std::string, std::vector<double>>;
constexpr Size kImage = {150, 110};

/// In 0..1, and the same everywhere.
Matrix noise(int rows, int columns, std::uint32_t state) {
  Matrix out(rows, columns);
  for (float& value : out.reshaped<Eigen::RowMajor>()) {
    state = state * 1664525U + 1013904223U;
    value = static_cast<float>(state >> 16) / 65536;
  }
  return out;
}

ByteMatrix two_discs() {
  ByteMatrix pixels = (noise(kImage.height, 3 * kImage.width, 1) * 60).cast<std::uint8_t>();
  for (int y = 0; y < kImage.height; ++y) {
    for (int x = 0; x < kImage.width; ++x) {
      if (std::hypot(x - 40, y - 40) > 20 && std::hypot(x - 105, y - 70) > 17) continue;
      pixels.row(y).segment<3>(Eigen::Index{3} * x) << 230, 200, 180;
    }
  }
  return pixels;
}

std::vector<double> values_of(const Matrix& matrix) {
  return {matrix.data(), matrix.data() + matrix.size()};
}

void check_images(ModelFile file, Results& results) {
  const ByteMatrix pixels = two_discs(), map = (noise(5, 7 * 8, 2) * 127).cast<std::uint8_t>();
  const ImageView image = {pixels.data(), kImage, 3, false,
                           pixels.cols(), 3,      1, {{map.data(), {7, 5}, 8}}};
  const auto detect = [&](const std::string& name, const DetectOptions& options) {
    for (const Detection& found : Detector(file.classes).detect(image, options)) {
      results[name].insert(results[name].end(),
                           {found.box.x1 / 20, found.box.y2 / 20, found.margin});
    }
  };
  detect("detect", {});
  detect("exhaustive", {.exhaustive = true});
  file.classes[0].rotations = 3;
  detect("rotations", {});
  const FeatureSpec spec = {6, 2, 0, true, true, true, 8};
  const Matrix weights = noise(1, 4 * spec.channels(), 3).array() - 0.5F;
  const FilterBank bank(spec, {{{2, 2}, {weights.data(), weights.data() + weights.size()}}});
  const std::vector<int> levels = {1, 2};
  results["pool"] = values_of(bank.pool(image, levels));
  results["describe"] = values_of(bank.describe(image, levels));
}

void check_edges(Results& results) {
  const ByteMatrix pixels = two_discs();
  const Pixels image = to_pixels({pixels.data(), kImage, 3, false, pixels.cols(), 3, 1});
  std::vector<Box> boxes = {{18, 24, 63, 58}, {90, 50, 120, 90}};
  const auto layer = [](int rows, int columns, int dilation) {
    return Convolution{(noise(rows, columns, rows).array() - 0.5F) / 8, Vector::Zero(columns),
                       dilation};
  };
  const EdgeHead blank = {7,
                          1.5F,
                          Vector::Constant(kCropChannels, 40),
                          Vector::Constant(kCropChannels, 0.03F),
                          {layer(kCropChannels, 48, 0), layer(9 * 48, 48, 2), layer(48, 16, 0)}};
  const EdgeHead head = fit_edge_head(blank, edge_crops(image, boxes, blank.grid, blank.zoom),
                                      noise(2, 4, 8) / 10, std::vector{0, 1, 0, 1}, {.batch = 2});
  EdgeRefiner(head).refine(image, boxes);
  for (const Box& box : boxes)
    results["edges"].insert(results["edges"].end(), {box.x1 / 5, box.y2 / 5});
}

void check_kernels(Results& results) {
  const Matrix points = noise(70, 40, 4);
  const std::vector<KernelTerm> terms = {
      {20, BaseKernel::kRbf, 0.3F}, {13, BaseKernel::kPolynomial, 0.1F}, {7, BaseKernel::kLinear}};
  const Matrix gram = StructureKernel(terms, points)(points);
  results["gram"] = values_of(gram);
  for (const Metric metric : {Metric::kManhattan, Metric::kSquaredEuclidean}) {
    results[metric == Metric::kManhattan ? "manhattan" : "euclidean"] =
        values_of(class_distances(noise(9, 40, 5), points, std::vector{30, 70}, {}, {metric}));
  }
  const SpatialBins bins({noise(20, 3, 6)}, 3);
  std::vector<Paths> paths(40);
  for (int i = 0; i < 40; ++i) paths[i] = bins.locate(noise(50 + 20 * i, 5, i));
  const std::vector<PathsView> sets(paths.begin(), paths.end());
  results["pyramid_match"] = values_of(PyramidMatch(bins, sets)(sets));
  for (const float cost : {0.1F, 1e-5F}) {
    results[cost > 0.01F ? "near_moves" : "far_moves"] = values_of(
        distance_transform(noise(4, 230, 7).array().pow(40) * 9, {cost, 0, cost, 0}).scores);
  }
  const Vector labels = (points.col(0).array() - 0.5F).sign();
  DualProblem kernel = {labels, Vector::Ones(70), Vector::Zero(70)}, linear = kernel;
  results["kernel_svm"] = values_of(fit_kernel_svm(gram, kernel, {.tolerance = 1e-4F}));
  const ByteMatrix cells = (points * 127).cast<std::uint8_t>();
  results["linear_svm"] = values_of(
      fit_linear_svm(cells, Matrix(70, 0), Vector::Zero(70), linear, {.tolerance = 1e-4F}).margins);
}

Results compute(const char* model) {
  Results results;
  check_images(read_model_file(model), results);
  check_edges(results);
  check_kernels(results);
  return results;
}

/// Fused and unfused products round apart, which can move a quantised feature by one step.
bool agree(const std::vector<double>& ours, const std::vector<double>& theirs) {
  return std::ranges::equal(ours, theirs, [](double a, double b) {
    return std::abs(a - b) <= 0.02 + 2e-3 * std::abs(b);
  });
}

int compare(const char* model, const char* reference) {
  Results expected;
  std::ifstream lines(reference);
  std::string name;
  for (double value = 0; lines >> name >> value;) expected[name].push_back(value);
  bool passed = true;
  for (const std::string& set : instruction_sets()) {
    use_instruction_set(set);
    Results results = compute(model);
    passed = passed && results.size() == expected.size();
    for (const auto& [check, values] : expected) {
      const bool same = agree(results[check], values);
      std::cout << set << " " << check << (same ? ": ok\n" : ": DIFFERS\n");
      passed = passed && same;
    }
  }
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace partwise

int main(int count, char** arguments) try {
  if (count == 3) return partwise::compare(arguments[1], arguments[2]);
  if (count != 2) throw std::invalid_argument("usage: core_checks MODEL [RESULTS]");
  for (const auto& [name, values] : partwise::compute(arguments[1])) {
    for (const double value : values) std::cout << name << " " << value << "\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
