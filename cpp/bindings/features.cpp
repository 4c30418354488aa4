#include "convert.h"
#include "partwise/backbone.h"
#include "partwise/rotation.h"
#include "runtime/require.h"

namespace partwise::python {
namespace {

/// The array takes over the pixels' memory.
Array<float> planes_of(Pixels image) {
  auto owned = std::make_unique<Planes>(std::move(image.planes));
  const py::capsule owner(owned.get(), [](void* planes) { delete static_cast<Planes*>(planes); });
  const Planes* planes = owned.release();
  return Array<float>({planes->count(), image.size.height, image.size.width},
                      planes->at<float>(0, 0, 0), owner);
}

Array<float> resized(py::handle pixels, int width, int height, float white) {
  const ImageView view = image_from(pixels);
  return planes_of(without_gil([&] { return resize(to_pixels(view), {width, height}, white); }));
}

Array<float> rotated(py::handle pixels, double degrees) {
  const ImageView view = image_from(pixels);
  return planes_of(
      without_gil([&] { return Rotation(view.size, degrees).apply(to_pixels(view)); }));
}

template <bool Back>
Array<double> rotated_boxes(const Array<double>& array, int width, int height, double degrees) {
  const Rotation rotation({width, height}, degrees);
  std::vector<Box> boxes;
  for (const Box& box : boxes_from(array)) {
    boxes.push_back(Back ? rotation.object_back(box) : rotation.apply(box));
  }
  return to_array(boxes);
}

/// The cells that have features on each of `levels`, as rows x columns x channels.
std::vector<Array<float>> feature_maps(py::handle pixels, py::handle spec_object,
                                       const std::vector<int>& levels, int channels) {
  const ImageView view = image_from(pixels);
  const FeatureSpec spec = tree::features(Node(spec_object));
  require_within("channels", channels, 1, spec.channels());
  LevelAreas areas;
  for (const int level : levels) {
    require_within("a level", level, -4 * spec.interval, 64 * spec.interval);
    areas[level] = spec.described(view.size, level);
  }
  const Pyramid pyramid =
      without_gil([&] { return Pyramid(to_pixels(view), spec, areas, Precision::kFloat); });
  // Made only now, they reuse the memory of the shrunk images while it is still in the cache.
  std::vector<Array<float>> maps;
  std::vector<float*> outputs;
  outputs.reserve(levels.size());
  for (const int level : levels) {
    const std::array shape = {areas[level].height(), areas[level].width(), channels};
    outputs.push_back(maps.emplace_back(shape).mutable_data());
  }
  const py::gil_scoped_release release;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    pyramid.level(levels[i]).read(areas[levels[i]], channels, outputs[i]);
  }
  return maps;
}

ByteMatrix fused(const std::vector<Array<float>>& arrays, const std::vector<double>& shifts,
                 const Vector& offsets, int width, int height) {
  std::vector<NetworkMap> maps;
  for (const Array<float>& one : arrays) {
    require(one.ndim() == 3 && one.size() > 0 && one.shape(2) == offsets.size(),
            "a map must be rows x columns x channels");
    const Size size = {static_cast<int>(one.shape(1)), static_cast<int>(one.shape(0))};
    maps.push_back({one.data(), size, shifts.at(maps.size())});
  }
  return without_gil([&] { return fuse_maps(maps, offsets, {width, height}); });
}

}  // namespace

void bind_features(py::module_& module) {
  module.def("resize", resized, py::arg("pixels"), py::arg("width"), py::arg("height"),
             py::arg("white") = 255);
  module.def("rotate", rotated);
  module.def("rotate_boxes", rotated_boxes<false>);
  module.def("rotate_back", rotated_boxes<true>);
  module.def("rotated_size", [](int width, int height, double degrees) {
    const Size canvas = Rotation({width, height}, degrees).canvas();
    return std::pair(canvas.width, canvas.height);
  });
  module.def("fuse_maps", fused);
  module.def("feature_maps", feature_maps);
  module.def("mirrored_channel", [](int channel) { return FeatureSpec().mirrored(channel); });
}

}  // namespace partwise::python
