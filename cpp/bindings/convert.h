// Python objects to C++ ones, and back.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>

#include "partwise/model.h"

namespace partwise::python {

namespace py = pybind11;

template <typename Value>
using Array = py::array_t<Value, py::array::c_style | py::array::forcecast>;
using ReleaseGil = py::call_guard<py::gil_scoped_release>;

template <typename Work>
auto without_gil(Work work) {
  const py::gil_scoped_release release;
  return work();
}

/// For an array of rows x columns x channels, of uint8 or float32.
ImageView image_from(const py::array& pixels);
std::span<const Box> boxes_from(const Array<double>& boxes);
Array<double> to_array(std::span<const Box> boxes);

// From the dataclasses of partwise.models.types, by attribute name.
FeatureSpec features_from(py::handle spec);
Filter filter_from(const Array<float>& weights);
StarModel star_from(py::handle star);
std::vector<View> views_from(const py::iterable& views);
std::vector<KernelTerm> terms_from(const py::iterable& terms);
std::vector<Projection> projections_from(const py::iterable& projections);
Suppression suppression_from(py::handle rule);
ClassModel class_from(py::handle model);

void bind_features(py::module_& module);
void bind_search(py::module_& module);
void bind_learning(py::module_& module);
void bind_classification(py::module_& module);

}  // namespace partwise::python
