#include "partwise/edges.h"

#include "convert.h"

namespace partwise::python {

void bind_edges(py::module_& module) {
  module.def("edge_crops", [](py::handle pixels, const Array<double>& boxes, int grid, float zoom) {
    const ImageView view = image_from(pixels);
    const std::span<const Box> all = boxes_from(boxes);
    return without_gil([&] { return edge_crops(to_pixels(view), all, grid, zoom); });
  });
  module.def("refine_edges", [](py::handle head, py::handle pixels, const Array<double>& boxes) {
    const EdgeRefiner refiner(tree::edge_head(Node(head)));
    const ImageView view = image_from(pixels);
    const std::span<const Box> given = boxes_from(boxes);
    std::vector<Box> all(given.begin(), given.end());
    without_gil([&] { refiner.refine(to_pixels(view), all); });
    return to_array(all);
  });
  module.def("fit_edge_head", [](py::handle head, const Eigen::Ref<const ByteMatrix>& crops,
                                 const MatrixView& targets, const std::vector<int>& order,
                                 py::handle chosen) {
    const Node node(chosen);
    const EdgeTrainingOptions options = {tree::whole(node["batch"]), tree::real(node["rate"]),
                                         tree::real(node["filter_rate"])};
    const EdgeHead start = tree::edge_head(Node(head));
    const EdgeHead fitted =
        without_gil([&] { return fit_edge_head(start, crops, targets, order, options); });
    py::list layers;
    for (const Convolution& one : fitted.layers)
      layers.append(py::make_tuple(one.weights, one.bias));
    return layers;
  });
}

}  // namespace partwise::python
