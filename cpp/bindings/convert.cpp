#include "convert.h"

#include <array>

#include "runtime/require.h"

namespace partwise::python {
namespace {

template <typename Value>
Value get(py::handle object, const char* name) {
  return object.attr(name).cast<Value>();
}

template <typename Convert>
auto each(const py::iterable& items, Convert convert) {
  std::vector<decltype(convert(py::handle()))> out;
  for (const py::handle item : items) out.push_back(convert(item));
  return out;
}

Size size_from(py::handle pair) {
  const auto [width, height] = pair.cast<std::array<int, 2>>();
  return {width, height};
}

/// From partwise.models.types.Quantised: signed bytes, and a scale for each row or column.
Matrix dequantised(py::handle matrix) { return matrix.attr("values")().cast<Matrix>(); }

Part part_from(py::handle part) {
  const auto [x, y] = get<std::array<int, 2>>(part, "anchor");
  const auto [ax, bx, ay, by] = get<std::array<float, 4>>(part, "deformation");
  return {filter_from(get<Array<float>>(part, "weights")),
          x,
          y,
          get<int>(part, "octaves_down"),
          {ax, bx, ay, by},
          get<float>(part, "scale_cost"),
          get<float>(part, "cutoff")};
}

Component component_from(py::handle component) {
  const auto [x1, y1, x2, y2] = get<std::array<double, 4>>(component, "window");
  return {filter_from(get<Array<float>>(component, "root")),
          each(component.attr("parts"), part_from),
          get<float>(component, "bias"),
          get<std::vector<float>>(component, "scale_prior"),
          {x1, y1, x2, y2},
          get<bool>(component, "mirrored"),
          get<std::optional<Matrix>>(component, "box_regression").value_or(Matrix())};
}

KernelTerm term_from(py::handle term) {
  const auto base = get<std::string>(term, "base");
  require(base == "linear" || base == "polynomial" || base == "rbf", "the base kernel is '", base,
          "', but must be 'linear', 'polynomial' or 'rbf'");
  return {get<int>(term, "size"),
          base == "linear" ? BaseKernel::kLinear
          : base == "rbf"  ? BaseKernel::kRbf
                           : BaseKernel::kPolynomial,
          get<float>(term, "gamma"), get<float>(term, "weight")};
}

KernelModel kernel_from(py::handle kernel) {
  return {get<float>(kernel, "thinning"),
          views_from(kernel.attr("views")),
          projections_from(kernel.attr("projections")),
          dequantised(kernel.attr("support")),
          get<Matrix>(kernel, "coefficients"),
          get<Vector>(kernel, "intercepts")};
}

}  // namespace

ImageView image_from(const py::array& pixels) {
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

FeatureSpec features_from(py::handle spec) {
  const FeatureSpec features = {get<int>(spec, "cell"),         get<int>(spec, "interval"),
                                get<int>(spec, "fine_octaves"), get<bool>(spec, "border"),
                                get<bool>(spec, "colour"),      get<bool>(spec, "soft_bins")};
  features.validate();
  return features;
}

Filter filter_from(const Array<float>& weights) {
  require(weights.ndim() == 3 && weights.size() > 0, "a filter must be rows x columns x channels");
  return {{static_cast<int>(weights.shape(1)), static_cast<int>(weights.shape(0))},
          {weights.data(), weights.data() + weights.size()}};
}

StarModel star_from(py::handle star) {
  return {features_from(star.attr("features")), each(star.attr("components"), component_from),
          get<int>(star, "first_level"),        get<float>(star, "min_cells"),
          size_from(star.attr("padding")),      get<int>(star, "max_shift"),
          get<int>(star, "scale_radius"),       get<float>(star, "floor")};
}

std::vector<View> views_from(const py::iterable& views) {
  return each(views, [](py::handle view) {
    return View{get<int>(view, "part"), get<float>(view, "zoom"), size_from(view.attr("size")),
                get<int>(view, "first_channel"), get<int>(view, "channels")};
  });
}

std::vector<KernelTerm> terms_from(const py::iterable& terms) { return each(terms, term_from); }

std::vector<Projection> projections_from(const py::iterable& projections) {
  return each(projections, [](py::handle projection) {
    return Projection{get<int>(projection, "first"), dequantised(projection.attr("basis")),
                      get<Vector>(projection, "centre"), term_from(projection.attr("term"))};
  });
}

Suppression suppression_from(py::handle rule) {
  return {get<double>(rule, "overlap"), get<double>(rule, "cover"), get<double>(rule, "voting")};
}

ClassModel class_from(py::handle model) {
  const py::object kernel = model.attr("kernel");
  return {star_from(model.attr("star")),
          kernel.is_none() ? std::nullopt : std::optional(kernel_from(kernel)),
          suppression_from(model.attr("suppression")),
          get<float>(model, "slope"),
          get<float>(model, "intercept"),
          get<float>(model, "threshold"),
          get<int>(model, "rotations")};
}

}  // namespace partwise::python
