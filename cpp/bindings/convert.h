// Python objects to C++ ones, and back.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>

#include "models/from_tree.h"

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

/// For an array of rows x columns x channels, of uint8 or float32; or for a tuple of that
/// and, for each rotation of the image, a list of backbone maps.
ImageView image_from(py::handle frame);
std::span<const Box> boxes_from(const Array<double>& boxes);
Array<double> to_array(std::span<const Box> boxes);

template <typename Item, typename Field>
auto column(const std::vector<Item>& items, Field field) {
  Array<std::decay_t<std::invoke_result_t<Field, const Item&>>> out(std::ssize(items));
  std::ranges::transform(items, out.mutable_data(), field);
  return out;
}

template <typename Item>
Array<double> boxes_of(const std::vector<Item>& items) {
  std::vector<Box> boxes(items.size());
  std::ranges::transform(items, boxes.begin(), &Item::box);
  return to_array(boxes);
}

/// Each item's evidence, as an array of its own.
template <typename Item>
std::vector<Array<float>> evidence_of(const std::vector<Item>& items) {
  std::vector<Array<float>> vectors;
  vectors.reserve(items.size());
  for (const Item& one : items) vectors.emplace_back(std::ssize(one.evidence), one.evidence.data());
  return vectors;
}

/// The dataclasses of partwise.models.types, as models/from_tree.h reads them.
class Node {
 public:
  explicit Node(py::handle object) : object_(py::reinterpret_borrow<py::object>(object)) {}

  Node operator[](const char* name) const { return Node(object_.attr(name)); }
  [[nodiscard]] bool has(const char* name) const { return !object_.attr(name).is_none(); }
  [[nodiscard]] double number() const { return object_.cast<double>(); }
  [[nodiscard]] std::string text() const { return object_.cast<std::string>(); }
  [[nodiscard]] std::vector<Node> items() const;
  [[nodiscard]] tree::Tensor tensor() const;

 private:
  py::object object_;
};

void bind_features(py::module_& module);
void bind_search(py::module_& module);
void bind_detection(py::module_& module);
void bind_edges(py::module_& module);
void bind_learning(py::module_& module);
void bind_classification(py::module_& module);

}  // namespace partwise::python
