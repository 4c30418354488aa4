#include "convert.h"
#include "partwise/describe.h"
#include "partwise/detector.h"
#include "runtime/require.h"

namespace partwise::python {
namespace {

/// Candidates, with the search that can interpret them.
struct Candidates {
  std::shared_ptr<const StarSearch> star;
  std::vector<Candidate> items;
};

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
      .def_property_readonly("evidence",
                             [](const Candidates& self) { return evidence_of(self.items); })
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
          [](const Star& star, const Pyramid& pyramid, float min_margin, float pre_nms_iou,
             bool exhaustive) {
            const LevelRange levels = levels_of(*star, pyramid);
            Candidates out{star, {}};
            for (int level = levels.first; level < levels.end; ++level) {
              std::ranges::move(
                  star->search(pyramid, levels, level, star->padded(pyramid.image_size(), level),
                               {min_margin, exhaustive}),
                  std::back_inserter(out.items));
            }
            if (pre_nms_iou < 1) pre_nms(out.items, pre_nms_iou);
            return out;
          },
          py::arg("pyramid"), py::arg("min_margin"), py::arg("pre_nms_iou") = 1,
          py::arg("exhaustive") = false, ReleaseGil())
      .def(
          "match",
          [](const Star& star, const Pyramid& pyramid, const Array<double>& boxes,
             float min_overlap, float overlap_reward) {
            const std::span<const Box> objects = boxes_from(boxes);
            return without_gil([&] {
              return Candidates{star, star->match(pyramid, levels_of(*star, pyramid), objects,
                                                  min_overlap, overlap_reward)};
            });
          },
          py::arg("pyramid"), py::arg("boxes"), py::arg("min_overlap"), py::arg("overlap_reward"));
}

void bind_kernel_stage(py::module_& module) {
  const auto built = []<typename Stage>(std::type_identity<Stage>) {
    return py::init([](py::handle kernel, const StarSearch& star) {
      return Stage(tree::kernel(Node(kernel)), star.model());
    });
  };
  py::class_<Rescorer>(module, "Rescorer")
      .def(built(std::type_identity<Rescorer>()))
      .def(
          "__call__",
          [](const Rescorer& rescorer, Candidates found, const Pyramid& pyramid) {
            rescorer.rescore(*found.star, pyramid, found.items, true);
            return found;
          },
          ReleaseGil());
  py::class_<KernelPlacer>(module, "KernelPlacer")
      .def(built(std::type_identity<KernelPlacer>()))
      .def(
          "__call__",
          [](const KernelPlacer& placer, Candidates found, const Pyramid& pyramid) {
            for (Candidate& candidate : found.items) placer.place(*found.star, pyramid, candidate);
            return found;
          },
          ReleaseGil());
}

}  // namespace

void bind_search(py::module_& module) {
  bind_candidates(module);
  bind_star_search(module);
  bind_kernel_stage(module);
  module.def(
      "distance_transform",
      [](const MatrixView& scores, float ax, float bx, float ay, float by,
         std::optional<int> reach) {
        Placements best = distance_transform(scores, {ax, bx, ay, by}, reach.value_or(kUnbounded));
        return std::tuple(std::move(best.scores), std::move(best.x), std::move(best.y));
      },
      ReleaseGil());
}

}  // namespace partwise::python
