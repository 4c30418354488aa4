#include "convert.h"
#include "partwise/detector.h"
#include "partwise/postprocessing.h"
#include "runtime/require.h"

namespace partwise::python {
namespace {

struct Detections {
  std::vector<Detection> items;
};

Detections detect(const Detector& detector, py::handle pixels, py::handle chosen,
                  bool keep_evidence, std::optional<int> tile_cells) {
  const ImageView view = image_from(pixels);
  const Node node(chosen);
  const auto optional = [&](const char* name) {
    return node.has(name) ? std::optional(tree::real(node[name])) : std::nullopt;
  };
  const DetectOptions options = {.threshold = optional("threshold"),
                                 .min_size = optional("min_size"),
                                 .max_size = optional("max_size"),
                                 .overlap = optional("overlap"),
                                 .exhaustive = node["exhaustive"].number() != 0,
                                 .regress_boxes = node["regress_boxes"].number() != 0,
                                 .tile_cells = tile_cells.value_or(DetectOptions().tile_cells),
                                 .keep_evidence = keep_evidence};
  return {without_gil([&] { return detector.detect(view, options); })};
}

void bind_detections(py::module_& module) {
  const auto of = [](auto field) {
    return [field](const Detections& self) { return column(self.items, field); };
  };
  py::class_<Detections>(module, "Detections")
      .def_property_readonly("boxes", [](const Detections& self) { return boxes_of(self.items); })
      .def_property_readonly("scores", of(&Detection::score))
      .def_property_readonly("margins", of(&Detection::margin))
      .def_property_readonly("labels", of(&Detection::label))
      .def_property_readonly("components", of(&Detection::component))
      .def_property_readonly("angles", of(&Detection::angle))
      .def_property_readonly("part_counts",
                             of([](const Detection& one) { return std::ssize(one.parts); }))
      .def_property_readonly("part_boxes",
                             [](const Detections& self) {
                               std::vector<Box> parts;
                               for (const Detection& one : self.items) {
                                 parts.insert(parts.end(), one.parts.begin(), one.parts.end());
                               }
                               return to_array(parts);
                             })
      .def_property_readonly("evidence",
                             [](const Detections& self) { return evidence_of(self.items); });
}

/// `change` takes a row of each of the three, and gives four numbers.
template <typename Change>
Array<double> for_each_box(const Array<double>& first, const Array<double>& second,
                           const Array<bool>& mirrored, Change change) {
  const std::span<const Box> boxes = boxes_from(first), others = boxes_from(second);
  require(others.size() == boxes.size() && mirrored.size() == std::ssize(boxes),
          "each box needs a row of each array");
  std::vector<Box> out(boxes.size());
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const auto [a, b, c, d] = change(boxes[i], others[i], mirrored.data()[i]);
    out[i] = {a, b, c, d};
  }
  return to_array(out);
}

/// The survivors' indices, and their boxes.
py::tuple postprocessed(const Array<double>& boxes, const Array<float>& margins,
                        const Array<int>& rotation_indices, std::pair<int, int> size, int rotations,
                        std::pair<float, float> calibration, py::handle rule) {
  std::vector<ScoredWindow> windows;
  for (const Box& box : boxes_from(boxes)) {
    windows.push_back({box, margins.at(windows.size()), rotation_indices.at(windows.size())});
  }
  const std::vector<Survivor> kept =
      postprocess(windows, {size.first, size.second}, rotations,
                  {calibration.first, calibration.second}, tree::suppression(Node(rule)));
  return py::make_tuple(
      column(kept, [](const Survivor& one) { return static_cast<std::int64_t>(one.index); }),
      boxes_of(kept));
}

/// First x second. With a crowd, the overlap is a fraction of the first box alone.
MatrixOf<double> overlaps(const Array<double>& first, const Array<double>& second,
                          const std::optional<Array<bool>>& crowds) {
  const std::span<const Box> rows = boxes_from(first), columns = boxes_from(second);
  require(!crowds || crowds->size() == std::ssize(columns), "each box needs a flag");
  return MatrixOf<double>::NullaryExpr(
      std::ssize(rows), std::ssize(columns), [&](Eigen::Index row, Eigen::Index column) {
        const Box &a = rows[row], &b = columns[column];
        const double shared = intersection(a, b).area();
        const bool crowd = crowds && crowds->data()[column];
        return shared / std::max(crowd ? a.area() : a.area() + b.area() - shared, 1e-12);
      });
}

}  // namespace

void bind_detection(py::module_& module) {
  bind_detections(module);
  py::class_<Detector>(module, "Detector")
      .def(py::init([](const py::iterable& models) {
        return Detector(tree::each(Node(models), tree::class_model<Node>));
      }))
      .def("detect", detect, py::arg("pixels"), py::arg("options"),
           py::arg("keep_evidence") = false, py::arg("tile_cells") = py::none());
  module.def("postprocess", postprocessed);
  module.def("overlaps", overlaps, py::arg("first"), py::arg("second"),
             py::arg("crowds") = py::none());
  module.def("box_offsets", [](const Array<double>& boxes, const Array<double>& targets,
                               const Array<bool>& mirrored) {
    return for_each_box(boxes, targets, mirrored, box_offsets);
  });
  module.def("apply_offsets", [](const Array<double>& boxes, const Array<double>& offsets,
                                 const Array<bool>& mirrored) {
    return for_each_box(boxes, offsets, mirrored, [](const Box& box, const Box& row, bool flip) {
      return apply_offsets(box, {row.x1, row.y1, row.x2, row.y2}, flip);
    });
  });
}

}  // namespace partwise::python
