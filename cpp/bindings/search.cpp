#include "convert.h"
#include "partwise/describe.h"
#include "partwise/detector.h"
#include "partwise/suppression.h"
#include "runtime/require.h"

namespace partwise::python {
namespace {

/// Candidates, with the search that can interpret them.
struct Candidates {
  std::shared_ptr<const StarSearch> star;
  std::vector<Candidate> items;
};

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

LevelRange levels_of(const StarSearch& star, const Pyramid& pyramid) {
  require(pyramid.spec() == star.model().features, "the pyramid holds other features");
  const LevelRange levels = star.levels(pyramid.image_size());
  for (const auto& [level, area] : star.areas(pyramid.image_size(), levels)) {
    const Rect held = intersection(area, pyramid.level(level).planes.area());
    require(held.width() == area.width() && held.height() == area.height(), "level ", level,
            " of the pyramid has too little padding");
  }
  return levels;
}

void bind_candidates(py::module_& module) {
  py::class_<Candidates>(module, "Candidates")
      .def("__len__", [](const Candidates& self) { return self.items.size(); })
      .def_property_readonly("boxes", [](const Candidates& self) { return boxes_of(self.items); })
      .def_property_readonly(
          "margins", [](const Candidates& self) { return column(self.items, &Candidate::margin); })
      .def_property_readonly(
          "components",
          [](const Candidates& self) { return column(self.items, &Candidate::component); })
      .def("take",
           [](const Candidates& self, const Array<std::int64_t>& indices) {
             Candidates out{self.star, {}};
             for (const std::int64_t i : std::span(indices.data(), indices.size())) {
               require(std::isfinite(self.items.at(i).margin), "candidate ", i, " was not found");
               out.items.push_back(self.items[i]);
             }
             return out;
           })
      .def("alternatives",
           [](const Candidates& self, const Pyramid& pyramid) {
             return Candidates{self.star,
                               self.star->alternatives(self.items.at(0), pyramid.image_size())};
           })
      .def("describe",
           [](const Candidates& self, const Pyramid& pyramid, const py::iterable& view_objects) {
             const std::vector<View> views = tree::each(Node(view_objects), tree::view<Node>);
             return without_gil([&] { return describe(*self.star, pyramid, views, self.items); });
           })
      .def(
          "window_features",
          [](const Candidates& self, const Pyramid& pyramid) {
            WindowFeatures features = window_features(*self.star, pyramid, self.items);
            return std::pair(std::move(features.cells), std::move(features.displacements));
          },
          ReleaseGil());
}

void bind_star_search(py::module_& module) {
  using Star = std::shared_ptr<StarSearch>;
  py::class_<StarSearch, Star>(module, "StarSearch")
      .def(py::init(
          [](py::handle model) { return std::make_shared<StarSearch>(tree::star(Node(model))); }))
      .def("pyramid",
           [](const StarSearch& star, py::handle pixels) {
             const ImageView view = image_from(pixels);
             return without_gil([&] {
               return Pyramid(to_pixels(view), star.model().features,
                              star.areas(view.size, star.levels(view.size)), Precision::kQuantised);
             });
           })
      .def(
          "search",
          [](const Star& star, const Pyramid& pyramid, float floor, float slack, float thinning) {
            const LevelRange levels = levels_of(*star, pyramid);
            Candidates out{star, {}};
            for (int level = levels.first; level < levels.end; ++level) {
              std::ranges::move(
                  star->search(pyramid, levels, level, star->padded(pyramid.image_size(), level),
                               {floor, slack}),
                  std::back_inserter(out.items));
            }
            if (thinning < 1) thin(out.items, thinning);
            return out;
          },
          ReleaseGil())
      .def("match", [](const Star& star, const Pyramid& pyramid, const Array<double>& boxes,
                       float min_overlap, float overlap_reward) {
        const std::span<const Box> objects = boxes_from(boxes);
        return without_gil([&] {
          return Candidates{star, star->match(pyramid, levels_of(*star, pyramid), objects,
                                              min_overlap, overlap_reward)};
        });
      });
}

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
      .def_property_readonly("evidence", [](const Detections& self) {
        py::list vectors;
        for (const Detection& one : self.items) {
          vectors.append(Array<float>(std::ssize(one.evidence), one.evidence.data()));
        }
        return vectors;
      });
}

py::tuple suppressed(const Array<double>& boxes, const Array<float>& scores, py::handle rule) {
  const std::vector<Survivor> kept = suppress(
      boxes_from(boxes), std::span(scores.data(), scores.size()), tree::suppression(Node(rule)));
  return py::make_tuple(
      column(kept, [](const Survivor& one) { return static_cast<std::int64_t>(one.index); }),
      boxes_of(kept));
}

}  // namespace

void bind_search(py::module_& module) {
  bind_candidates(module);
  bind_star_search(module);
  bind_detections(module);
  py::class_<Detector>(module, "Detector")
      .def(py::init([](const py::iterable& models) {
        return Detector(tree::each(Node(models), tree::class_model<Node>));
      }))
      .def("detect", detect, py::arg("pixels"), py::arg("options"),
           py::arg("keep_evidence") = false, py::arg("tile_cells") = py::none());
  module.def("suppress", suppressed);
  module.def(
      "distance_transform",
      [](const MatrixView& scores, float ax, float bx, float ay, float by) {
        Placements best = distance_transform(scores, {ax, bx, ay, by});
        return std::tuple(std::move(best.scores), std::move(best.x), std::move(best.y));
      },
      ReleaseGil());
}

}  // namespace partwise::python
