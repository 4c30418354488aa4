#include "convert.h"
#include "partwise/filter_bank.h"
#include "partwise/object_to_class.h"
#include "partwise/pyramid_match.h"
#include "runtime/require.h"

namespace partwise::python {
namespace {

using Sets = std::vector<Array<std::uint32_t>>;

std::vector<PathsView> views_of(const Sets& sets) {
  std::vector<PathsView> views;
  views.reserve(sets.size());
  for (const auto& set : sets) {
    require(set.ndim() == 2, "paths must be points x steps");
    views.emplace_back(Eigen::Map<const Paths>(set.data(), set.shape(0), set.shape(1)));
  }
  return views;
}

template <auto Method>
Matrix match_sets(const PyramidMatch& match, const Sets& sets) {
  const std::vector<PathsView> views = views_of(sets);
  return without_gil([&] { return (match.*Method)(views); });
}

void bind_pyramid_match(py::module_& module) {
  module.def("implied_pairs", implied_pairs, ReleaseGil());
  py::class_<Bins>(module, "Bins")
      .def("locate", &Bins::locate, ReleaseGil())
      .def_property_readonly("gains", &Bins::gains);
  py::class_<UniformBins, Bins>(module, "UniformBins")
      .def(py::init<MatrixOf<double>, double, int>());
  py::class_<VocabularyBins, Bins>(module, "VocabularyBins")
      .def(py::init<const std::vector<Matrix>&, int, std::vector<float>>());
  py::class_<SpatialBins, Bins>(module, "SpatialBins")
      .def(py::init<const std::vector<Matrix>&, int>());
  py::class_<PyramidMatch>(module, "PyramidMatch")
      .def(py::init([](const Bins& bins, const Sets& sets) {
        const std::vector<PathsView> views = views_of(sets);
        return without_gil([&] { return std::make_unique<PyramidMatch>(bins, views); });
      }))
      .def("__call__", match_sets<&PyramidMatch::operator()>)
      .def("among", match_sets<&PyramidMatch::among>);
}

template <auto Method>
Matrix run_bank(const FilterBank& bank, py::handle pixels, const std::vector<int>& levels) {
  const ImageView view = image_from(pixels);
  for (const int level : levels) require_within("a level", level, 0, 1000);
  return without_gil([&] { return (bank.*Method)(view, levels); });
}

}  // namespace

void bind_classification(py::module_& module) {
  bind_pyramid_match(module);
  py::class_<FilterBank>(module, "FilterBank")
      .def(py::init([](py::handle spec, py::handle filters) {
        return FilterBank(tree::features(Node(spec)),
                          tree::each(Node(filters), tree::filter<Node>));
      }))
      .def("pool", run_bank<&FilterBank::pool>)
      .def("describe", run_bank<&FilterBank::describe>);
  module.def(
      "class_distances",
      [](const MatrixView& queries, const MatrixView& references,
         const std::vector<int>& class_ends, const Eigen::VectorXi& own_indices,
         const Vector& own_factors, bool manhattan, int nearest_references, int nearest_classes) {
        require(own_indices.size() == own_factors.size(), "each own reference needs a factor");
        std::vector<OwnReference> own(own_indices.size());
        for (Eigen::Index i = 0; i < own_indices.size(); ++i)
          own[i] = {own_indices[i], own_factors[i]};
        const Metric metric = manhattan ? Metric::kManhattan : Metric::kSquaredEuclidean;
        return class_distances(queries, references, class_ends, own,
                               {metric, nearest_references, nearest_classes});
      },
      ReleaseGil());
}

}  // namespace partwise::python
