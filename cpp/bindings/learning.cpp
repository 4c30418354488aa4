#include "convert.h"
#include "partwise/rescorer.h"
#include "partwise/svm.h"

namespace partwise::python {
namespace {

struct SvmSolution {
  LinearSvm svm;  ///< A kernel SVM has only its margins.
  DualProblem problem;
};

SvmOptions svm_options(const Node& node) {
  return {.tolerance = tree::real(node["tolerance"]),
          .max_passes = tree::whole(node["max_passes"]),
          .bias_feature = tree::real(node["bias_feature"])};
}

void bind_solvers(py::module_& module) {
  const auto of_svm = [](auto field) {
    return [field](const SvmSolution& self) { return self.svm.*field; };
  };
  py::class_<SvmSolution>(module, "SvmSolution")
      .def_property_readonly("cell_weights", of_svm(&LinearSvm::cell_weights))
      .def_property_readonly("extra_weights", of_svm(&LinearSvm::extra_weights))
      .def_property_readonly("bias", of_svm(&LinearSvm::bias))
      .def_property_readonly("margins", of_svm(&LinearSvm::margins))
      .def_property_readonly("multipliers",
                             [](const SvmSolution& self) { return self.problem.multipliers; })
      .def_property_readonly("converged",
                             [](const SvmSolution& self) { return self.problem.converged; });
  module.def("fit_linear_svm", [](const Eigen::Ref<const ByteMatrix>& cells,
                                  const MatrixView& extras, const Vector& offsets, Vector labels,
                                  Vector costs, Vector multipliers, py::handle options) {
    SvmSolution out = {{}, {std::move(labels), std::move(costs), std::move(multipliers)}};
    const SvmOptions chosen = svm_options(Node(options));
    out.svm =
        without_gil([&] { return fit_linear_svm(cells, extras, offsets, out.problem, chosen); });
    return out;
  });
  module.def("fit_kernel_svm", [](const MatrixView& gram, Vector labels, Vector costs,
                                  Vector multipliers, py::handle options) {
    SvmSolution out = {{}, {std::move(labels), std::move(costs), std::move(multipliers)}};
    const SvmOptions chosen = svm_options(Node(options));
    out.svm.margins = without_gil([&] { return fit_kernel_svm(gram, out.problem, chosen); });
    return out;
  });
}

}  // namespace

void bind_learning(py::module_& module) {
  bind_solvers(module);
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
      [](const MatrixView& left, const MatrixView& right) { return MatrixProduct(right)(left); },
      ReleaseGil());
}

}  // namespace partwise::python
