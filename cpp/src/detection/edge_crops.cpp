#include <cmath>

#include "features/backbone_map.h"
#include "features/cell_sampler.h"
#include "partwise/edges.h"
#include "partwise/runtime.h"
#include "runtime/require.h"

namespace partwise {
namespace {

constexpr int kCell = 4;
constexpr FeatureSpec kHog = {.cell = kCell, .border = true, .colour = true, .soft_bins = true};
constexpr int kFirstGrey = 36, kFirstPlace = kFirstGrey + kCell * kCell;
static_assert(kFirstPlace + 4 == kCropChannels);

using Cells = Eigen::Map<ByteMatrix>;

/// 64 stands for 0.
std::uint8_t signed_level(double value) {
  return static_cast<std::uint8_t>(std::clamp(64.5 + value, 0.0, 127.0));
}

void write_hog(const Pixels& crop, int grid, Cells& cells) {
  const Rect area = Rect::of({grid, grid});
  ByteMatrix hog(cells.rows(), kFirstGrey);
  Pyramid(crop, kHog, {{0, area}}, Precision::kQuantised)
      .level(0)
      .read(area, 0, kFirstGrey, hog.data());
  cells.leftCols(kFirstGrey) = hog;
}

/// At a standard contrast. They place a sharp edge more finely than HOG can.
void write_greys(const Pixels& crop, int grid, Cells& cells) {
  const int side = crop.size.width;
  Matrix grey = Matrix::Zero(side, side);
  for (int plane = 0; plane < crop.planes.count(); ++plane) {
    grey += Eigen::Map<const Matrix>(crop.planes.at<float>(plane, 0, 0), side, side);
  }
  grey /= static_cast<float>(crop.planes.count());
  grey.array() -= grey.mean();
  grey *= 20 / (1 + grey.norm() / static_cast<float>(side));
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      cells(y / kCell * grid + x / kCell, kFirstGrey + y % kCell * kCell + x % kCell) =
          signed_level(grey(y, x));
    }
  }
}

void write_places(const Box& view, Size image, int grid, Cells& cells) {
  const double width = view.width() / grid, height = view.height() / grid;
  const std::uint8_t aspect = signed_level(16 * std::log2(width / height));
  for (int y = 0; y < grid; ++y) {
    for (int x = 0; x < grid; ++x) {
      const double left = view.x1 + x * width, top = view.y1 + y * height;
      const double inside =
          intersection({left, top, left + width, top + height}, image.box()).area() / width /
          height;
      cells.row(y * grid + x).segment<4>(kFirstPlace) << signed_level(120.0 * x / grid - 55),
          signed_level(120.0 * y / grid - 55), signed_level(60 * inside), aspect;
    }
  }
}

void write_backbone(const Pixels& image, const Box& view, int grid, Cells& cells) {
  const BackboneMap& map = nearest_map(image, std::sqrt(view.area()) / grid);
  const double across = map.size.width / image.size.box().x2,
               down = map.size.height / image.size.box().y2;
  const Taps columns(view.x1 * across, view.width() * across / grid, 0, grid, 0, map.size.width);
  const Taps rows(view.y1 * down, view.height() * down / grid, 0, grid, 0, map.size.height);
  CellSampler sampler;
  sampler.read(map.data, map.size.width, map.channels, columns, rows);
  const Eigen::Map<const Matrix> values(sampler.sample(columns, rows).data(), cells.rows(),
                                        map.channels);
  cells.rightCols(map.channels) = (values.array() + 0.5F).cast<std::uint8_t>();
}

}  // namespace

ByteMatrix edge_crops(const Pixels& image, std::span<const Box> boxes, int grid, float zoom) {
  require_within("a crop's grid", grid, 4, 64);
  require_within("a crop's zoom", zoom, 1, 4);
  const int channels = kCropChannels + (image.backbone.empty() ? 0 : image.backbone[0].channels);
  const Eigen::Index count = Eigen::Index{grid} * grid;
  ByteMatrix out(std::ssize(boxes), count * channels);
  parallel_for(boxes.size(), [&](std::size_t i) {
    const Box& box = boxes[i];
    for (const double edge : {box.x1, box.y1, box.x2, box.y2}) {
      require_within("a box's edge", edge, -kMaxWholeSide, kMaxWholeSide);
    }
    require(box.width() > 0 && box.height() > 0, "a box to refine has no area");
    const double dx = zoom * box.width() / 2, dy = zoom * box.height() / 2;
    const Box view = {box.centre_x() - dx, box.centre_y() - dy, box.centre_x() + dx,
                      box.centre_y() + dy};
    const Pixels crop = resize_piece(image, view, {kCell * grid, kCell * grid});
    Cells cells(out.row(static_cast<Eigen::Index>(i)).data(), count, channels);
    write_hog(crop, grid, cells);
    write_greys(crop, grid, cells);
    write_places(view, image.size, grid, cells);
    if (!image.backbone.empty()) write_backbone(image, view, grid, cells);
  });
  return out;
}

}  // namespace partwise
