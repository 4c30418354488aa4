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

/// A pyramid, with the root levels that it was made for.
struct SearchPyramid : Pyramid {
  LevelRange range;
};

LevelRange levels_of(const StarSearch& star, const SearchPyramid& pyramid) {
  require(pyramid.spec() == star.model().features, "the pyramid holds other features");
  require(star.model().components[0].rigid || !star.is_rigid(pyramid.range, pyramid.range.first),
          "the pyramid has no levels for the parts");
  for (const auto& [level, area] : star.areas(pyramid.image_size(), pyramid.range)) {
    const Rect held = intersection(area, pyramid.level(level).planes.area());
    require(held.width() == area.width() && held.height() == area.height(), "level ", level,
            " of the pyramid has too little padding");
  }
  return pyramid.range;
}

/// Leaves about `most` rigid candidates and as many others, in their order.
void keep_best(std::vector<Candidate>& candidates, std::size_t most) {
  for (const bool rigid : {false, true}) {
    std::vector<float> margins;
    for (const Candidate& one : candidates) {
      if (one.rigid == rigid) margins.push_back(one.margin);
    }
    if (margins.size() <= most) continue;
    const auto last = margins.begin() + static_cast<std::ptrdiff_t>(most);
    std::ranges::nth_element(margins, last, std::greater{});
    std::erase_if(candidates,
                  [&](const auto& one) { return one.rigid == rigid && one.margin < *last; });
  }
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
      .def_property_readonly(
          "rigid", [](const Candidates& self) { return column(self.items, &Candidate::rigid); })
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
           [](const Candidates& self, const SearchPyramid& pyramid,
              const py::iterable& view_objects) {
             const std::vector<View> views = tree::each(Node(view_objects), tree::view<Node>);
             return without_gil([&] { return describe(*self.star, pyramid, views, self.items); });
           })
      .def(
          "window_features",
          [](const Candidates& self, const SearchPyramid& pyramid) {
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
      .def(
          "pyramid",
          [](const StarSearch& star, py::handle pixels, std::optional<std::pair<int, int>> whole,
             float smallest) {
            const ImageView view = image_from(pixels);
            LevelRange range = star.levels(view.size, {}, {},
                                           whole ? Size{whole->first, whole->second} : view.size);
            if (smallest >= 1) {
              const LevelRange fewer = star.levels(view.size, smallest);
              if (fewer.first > range.first) range = fewer;
            }
            return without_gil([&] {
              return SearchPyramid{{to_pixels(view), star.model().features,
                                    star.areas(view.size, range), Precision::kQuantised},
                                   range};
            });
          },
          py::arg("pixels"), py::arg("whole") = py::none(), py::arg("smallest") = 0)
      .def(
          "search",
          [](const Star& star, const SearchPyramid& pyramid, float min_margin, float pre_nms_iou,
             bool exhaustive, std::optional<std::size_t> most) {
            const LevelRange levels = levels_of(*star, pyramid);
            SearchOptions options = {min_margin, exhaustive};
            options.most = most ? *most / 4 + 1 : options.most;
            Candidates out{star, {}};
            for (int level = levels.first; level < levels.end; ++level) {
              std::ranges::move(star->search(pyramid, levels, level,
                                             star->padded(pyramid.image_size(), level), options),
                                std::back_inserter(out.items));
            }
            if (most) keep_best(out.items, *most);
            if (pre_nms_iou < 1) pre_nms(out.items, pre_nms_iou);
            return out;
          },
          py::arg("pyramid"), py::arg("min_margin"), py::arg("pre_nms_iou") = 1,
          py::arg("exhaustive") = false, py::arg("most") = py::none(), ReleaseGil())
      .def(
          "match",
          [](const Star& star, const SearchPyramid& pyramid, const Array<double>& boxes,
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
          [](const Rescorer& rescorer, Candidates found, const SearchPyramid& pyramid) {
            rescorer.rescore(*found.star, pyramid, found.items, true);
            return found;
          },
          ReleaseGil());
  py::class_<KernelPlacer>(module, "KernelPlacer")
      .def(built(std::type_identity<KernelPlacer>()))
      .def(
          "__call__",
          [](const KernelPlacer& placer, Candidates found, const SearchPyramid& pyramid) {
            for (Candidate& candidate : found.items) placer.place(*found.star, pyramid, candidate);
            return found;
          },
          ReleaseGil());
}

}  // namespace

void bind_search(py::module_& module) {
  py::class_<SearchPyramid>(module, "Pyramid")
      .def_property_readonly("nbytes", [](const SearchPyramid& self) { return self.byte_count(); });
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
