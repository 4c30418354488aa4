#include "convert.h"

#include "runtime/require.h"

namespace partwise::python {

ImageView image_from(py::handle frame) {
  if (py::isinstance<py::tuple>(frame)) {
    const auto items = frame.cast<py::tuple>();
    ImageView view = image_from(items[0]);
    for (int rotation = 0; rotation + 1 < std::ssize(items); ++rotation) {
      require(py::isinstance<py::list>(items[rotation + 1]), "backbone maps must come in a list");
      for (const py::handle map : items[rotation + 1]) {
        using Bytes = py::array_t<std::uint8_t, py::array::c_style>;
        require(py::isinstance<Bytes>(map), "a backbone map must be a contiguous array of uint8");
        const ImageView cells = image_from(map);
        view.backbone.push_back(
            {static_cast<const std::uint8_t*>(cells.data), cells.size, cells.channels, rotation});
      }
    }
    return view;
  }
  require(py::isinstance<py::array>(frame), "pixels must be an array");
  const auto pixels = py::reinterpret_borrow<py::array>(frame);
  const bool floats = py::isinstance<py::array_t<float>>(pixels);
  require(pixels.ndim() == 3 && (floats || py::isinstance<py::array_t<std::uint8_t>>(pixels)),
          "pixels must be rows x columns x channels, of uint8 or float32");
  const auto side = [&](int axis) {
    return static_cast<int>(std::min<py::ssize_t>(pixels.shape(axis), 1 << 30));
  };
  return {pixels.data(),     {side(1), side(0)}, side(2),          floats,
          pixels.strides(0), pixels.strides(1),  pixels.strides(2)};
}

std::span<const Box> boxes_from(const Array<double>& boxes) {
  require(boxes.ndim() == 2 && boxes.shape(1) == 4, "boxes must be n x 4");
  return {reinterpret_cast<const Box*>(boxes.data()), static_cast<std::size_t>(boxes.shape(0))};
}

Array<double> to_array(std::span<const Box> boxes) {
  return Array<double>({std::ssize(boxes), py::ssize_t{4}},
                       reinterpret_cast<const double*>(boxes.data()));
}

std::vector<Node> Node::items() const {
  std::vector<Node> nodes;
  for (const py::handle item : object_) nodes.emplace_back(item);
  return nodes;
}

tree::Tensor Node::tensor() const {
  const auto array = object_.cast<Array<float>>();
  return {{array.shape(), array.shape() + array.ndim()},
          {array.data(), array.data() + array.size()}};
}

}  // namespace partwise::python
