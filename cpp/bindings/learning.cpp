#include "convert.h"
#include "partwise/rescorer.h"
#include "partwise/svm.h"

namespace partwise::python {

void bind_learning(py::module_& module) {
  py::class_<StructureKernel>(module, "StructureKernel")
      .def(py::init([](const py::iterable& terms, const MatrixView& references, bool shorts) {
             return StructureKernel(tree::each(Node(terms), tree::term<Node>), references,
                                    shorts ? Arithmetic::kShorts : Arithmetic::kFloats);
           }),
           py::arg("terms"), py::arg("references"), py::arg("shorts") = false)
      .def("__call__", &StructureKernel::operator(), ReleaseGil());
  py::class_<Projector>(module, "Projector")
      .def(py::init([](const py::iterable& projections) {
        return Projector(tree::each(Node(projections), tree::projection<Node>));
      }))
      .def("__call__", &Projector::operator(), ReleaseGil());
  module.def(
      "dot_products",
      [](const MatrixView& rows, const MatrixView& columns) {
        return StructureKernel(columns)(rows);
      },
      ReleaseGil());
  module.def(
      "fit_linear_svm",
      [](const Eigen::Ref<const ByteMatrix>& cells, const MatrixView& extras, const Vector& offsets,
         Vector labels, Vector costs, Vector multipliers, float tolerance, float bias_feature) {
        DualProblem problem = {std::move(labels), std::move(costs), std::move(multipliers)};
        LinearSvm svm = fit_linear_svm(cells, extras, offsets, problem,
                                       {.tolerance = tolerance, .bias_feature = bias_feature});
        return std::tuple(std::move(svm.cell_weights), std::move(svm.extra_weights), svm.bias,
                          std::move(svm.margins), std::move(problem.multipliers));
      },
      ReleaseGil());
  module.def(
      "fit_kernel_svm",
      [](const MatrixView& gram, Vector labels, Vector costs, Vector multipliers, float tolerance,
         float bias_feature) {
        DualProblem problem = {std::move(labels), std::move(costs), std::move(multipliers)};
        Vector margins =
            fit_kernel_svm(gram, problem, {.tolerance = tolerance, .bias_feature = bias_feature});
        return std::pair(std::move(margins), std::move(problem.multipliers));
      },
      ReleaseGil());
}

}  // namespace partwise::python
