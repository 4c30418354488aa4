#include <bit>

#include "convert.h"
#include "partwise/detector.h"
#include "partwise/matching.h"
#include "partwise/postprocessing.h"
#include "runtime/require.h"

namespace partwise::python {
namespace {

/// The fields of partwise.Detections, with labels as indices; and the evidence.
py::tuple columns_of(const std::vector<Detection>& items, bool keep_evidence) {
  using namespace py::literals;
  py::array parts(py::dtype("O"), std::vector{std::ssize(items)});
  for (std::size_t i = 0; i < items.size(); ++i) parts[py::int_(i)] = to_array(items[i].parts);
  return py::make_tuple(
      py::dict("boxes"_a = boxes_of(items), "scores"_a = column(items, &Detection::score),
               "margins"_a = column(items, &Detection::margin),
               "labels"_a = column(items, &Detection::label),
               "components"_a = column(items, &Detection::component),
               "angles"_a = column(items, &Detection::angle), "parts"_a = parts),
      keep_evidence ? evidence_of(items) : std::vector<Array<float>>());
}

py::tuple detect(const Detector& detector, py::handle pixels, py::handle chosen, bool keep_evidence,
                 std::optional<int> tile_cells, const std::optional<std::array<int, 4>>& piece,
                 const std::optional<std::array<double, 4>>& area) {
  ImageView view = image_from(pixels);
  if (piece) view.piece = {(*piece)[0], (*piece)[1], {(*piece)[2], (*piece)[3]}};
  const Node node(chosen);
  const auto optional = [&](const char* name) {
    return node.has(name) ? std::optional(tree::real(node[name])) : std::nullopt;
  };
  const DetectOptions options = {
      .threshold = optional("threshold"),
      .min_size = optional("min_size"),
      .max_size = optional("max_size"),
      .overlap = optional("overlap"),
      .exhaustive = node["exhaustive"].number() != 0,
      .regress_boxes = node["regress_boxes"].number() != 0,
      .tile_cells = tile_cells.value_or(DetectOptions().tile_cells),
      .keep_evidence = keep_evidence,
      .area = area ? std::optional(std::bit_cast<Box>(*area)) : std::nullopt};
  return columns_of(without_gil([&] { return detector.detect(view, options); }), keep_evidence);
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

Array<std::int64_t> indices_of(const std::vector<Survivor>& kept) {
  return column(kept, [](const Survivor& one) { return static_cast<std::int64_t>(one.index); });
}

/// The survivors' indices, and their boxes.
py::tuple postprocessed(const Array<double>& boxes, const Array<float>& margins,
                        const Array<int>& rotation_indices, std::pair<int, int> size, int rotations,
                        std::pair<float, float> calibration, py::handle rule) {
  const std::span<const Box> all = boxes_from(boxes);
  require(margins.size() == std::ssize(all) && rotation_indices.size() == margins.size(),
          "each box needs a margin and a rotation");
  std::vector<ScoredWindow> windows(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    windows[i] = {all[i], margins.data()[i], rotation_indices.data()[i]};
  }
  const std::vector<Survivor> kept =
      postprocess(windows, {size.first, size.second}, rotations,
                  {calibration.first, calibration.second}, tree::suppression(Node(rule)));
  return py::make_tuple(indices_of(kept), boxes_of(kept));
}

std::vector<LabelledBox> labelled_from(const Array<double>& boxes,
                                       const std::optional<Array<bool>>& ignored,
                                       const std::optional<Array<bool>>& crowd) {
  std::vector<LabelledBox> out;
  const std::span<const Box> all = boxes_from(boxes);
  for (const auto& flags : {ignored, crowd}) {
    require(!flags || flags->size() == std::ssize(all), "each box needs a flag");
  }
  out.reserve(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    out.push_back({all[i], ignored && ignored->data()[i], crowd && crowd->data()[i]});
  }
  return out;
}

void bind_matching(py::module_& module) {
  module.def(
      "nearest",
      [](const Array<double>& boxes, const Array<double>& others,
         const std::optional<Array<bool>>& crowd) {
        const std::vector<Match> found =
            nearest(boxes_from(boxes), labelled_from(others, std::nullopt, crowd));
        return py::make_tuple(column(found, &Match::overlap), column(found, &Match::index));
      },
      py::arg("boxes"), py::arg("others"), py::arg("crowd") = py::none());
  module.def("match", [](const Array<double>& boxes, const Array<double>& others,
                         const Array<bool>& ignored, const Array<bool>& crowd, double min_overlap) {
    return column(match(boxes_from(boxes), labelled_from(others, ignored, crowd), min_overlap),
                  &Match::index);
  });
}

}  // namespace

void bind_detection(py::module_& module) {
  py::class_<Detector>(module, "Detector")
      .def(py::init([](const py::iterable& models) {
        return Detector(tree::each(Node(models), tree::family<Node>));
      }))
      .def("detect", detect, py::arg("pixels"), py::arg("options"),
           py::arg("keep_evidence") = false, py::arg("tile_cells") = py::none(),
           py::arg("piece") = py::none(), py::arg("area") = py::none());
  module.def("postprocess", postprocessed);
  module.def("suppress_in_order", [](const Array<double>& boxes) {
    return indices_of(suppress_in_order(boxes_from(boxes)));
  });
  module.def("suppress_rivals", [](const Array<double>& boxes, const Array<int>& labels,
                                   const std::vector<double>& limits) {
    return column(suppress_rivals(boxes_from(boxes),
                                  {labels.data(), static_cast<std::size_t>(labels.size())}, limits),
                  [](std::size_t index) { return static_cast<std::int64_t>(index); });
  });
  bind_matching(module);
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
