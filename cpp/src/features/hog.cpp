// The 31-channel HOG of Felzenszwalb, Girshick, McAllester and Ramanan (2010), as voc-release5
// computes it.
//
// A pixel's gradient is the central difference of its strongest channel. Its magnitude goes to the
// nearest of 18 directions, measured from +x towards +y (down), in the four cells around
// (x + 0.5) / cell - 0.5. The grid covers round(side / cell) * cell pixels, of which all but the
// outermost vote; beyond the image they repeat the last gradient. With E a cell's sum of squares
// over the 9 unsigned directions, each of the four 2x2 blocks around a cell gives
//
//     h_b(d) = min(0.2, votes(d) / sqrt(sum of E over block b + 1e-4))
//
// Channels 0..17 (signed) and 18..26 (unsigned) are sum_b h_b(d) / 2. Channels 27..30 are
// 0.2357 sum_d h_b(d) for the blocks down-right, up-right, down-left and up-left.
//
// The image streams through by rows, so that only a few rows of any intermediate exist.
#include "features/hog.h"

#include <array>
#include <cmath>
#include <cstring>

#include "features/plane_pointer.h"
#include "features/resample.h"

namespace partwise {
namespace {

constexpr int kPaddingChannel = 31;

Rect cells_to_describe(const HogTarget& target, Size size, const FeatureSpec& spec) {
  if (size.width < 3 || size.height < 3) return {};
  return intersection(target.area, spec.described(hog_grid(size, target.cell)));
}

/// The pixels between the centres of the cells two steps outside `cells`.
Rect voting_pixels(const Rect& cells, int cell) {
  const auto centre = [&](int index) { return index * cell + cell / 2; };
  return {centre(cells.x1 - 2), centre(cells.y1 - 2), centre(cells.x2 + 1), centre(cells.y2 + 1)};
}

float padding(int channel) {
  constexpr std::array kGrey = {0.5F, 0.5F, 0.5F, 0.0F};
  if (channel > kPaddingChannel) return kGrey.at(channel - kPaddingChannel - 1);
  return channel == kPaddingChannel ? 1 : 0;
}

void fill_padding(const HogTarget& target, int channels, const Rect& described) {
  const FeatureMap& map = *target.map;
  const Rect& area = target.area;
  if (area.empty()) return;
  const int planes = map.precision == Precision::kFloat ? channels : channels / 4;
  for (int plane = 0; plane < planes; ++plane) {
    std::uint32_t word = 0;
    if (map.precision == Precision::kFloat) {
      const float value = padding(plane);
      std::memcpy(&word, &value, sizeof word);
    } else {
      for (int i = 0; i < 4; ++i) {
        word |= static_cast<std::uint32_t>(kQuantisedOne * padding(4 * plane + i) + 0.5F)
                << (8 * i);
      }
    }
    auto* gap = map.planes.at<std::uint32_t>(plane, area.x1, area.y1);
    for (int y = described.y1; y < described.y2 && !described.empty(); ++y) {
      auto* row = map.planes.at<std::uint32_t>(plane, described.x1, y);
      std::fill(gap, row, word);
      gap = row + described.width();
    }
    std::fill(gap, map.planes.at<std::uint32_t>(plane, area.x1, area.y2), word);
  }
}

/// The gradients of the last few rows of pixels.
class GradientRing {
 public:
  GradientRing(const Pixels& image, const Rect& pixels, int rows, bool soft_bins)
      : image_(image),
        first_x_(pixels.x1),
        end_x_(pixels.x2),
        rows_(rows),
        layers_(soft_bins ? 2 : 1),
        stride_(ceil_divide(pixels.width(), simd::kMaxLanes) * simd::kMaxLanes + simd::kMaxLanes),
        magnitudes_(stride_ * rows * layers_),
        slots_(magnitudes_.size()) {}

  [[nodiscard]] int first_x() const { return first_x_; }
  [[nodiscard]] int layers() const { return layers_; }

  simd::GradientRow row(int y, int layer, int skip = 0) {
    const std::ptrdiff_t at = (y % rows_ * layers_ + layer) * stride_ + skip;
    return {&magnitudes_[at], &slots_[at]};
  }

  void compute(int y) {
    const int begin = std::max(first_x_, 1), end = std::min(end_x_, image_.size.width - 1);
    const simd::GradientRow neighbours = row(y, layers_ - 1, begin - first_x_);
    simd::loops().gradients(pointer_to(image_.planes, begin, std::min(y, image_.size.height - 2)),
                            end - begin, row(y, 0, begin - first_x_),
                            layers_ == 2 ? &neighbours : nullptr);
    for (int layer = 0; layer < layers_; ++layer) {
      const simd::GradientRow last = row(y, layer, end - 1 - first_x_);
      std::fill_n(last.magnitudes + 1, end_x_ - end, *last.magnitudes);
      std::fill_n(last.slots + 1, end_x_ - end, *last.slots);
    }
  }

 private:
  const Pixels& image_;
  int first_x_, end_x_, rows_, layers_;
  std::ptrdiff_t stride_;
  std::vector<float> magnitudes_;
  std::vector<std::int32_t> slots_;
};

/// Turns bands of gradients into rows of one map. Its rows of histograms start two cells left of
/// the cells to describe.
class CellWriter {
 public:
  CellWriter(const Pixels& image, const HogTarget& target, const Rect& cells, bool colour)
      : map_(*target.map),
        cell_(target.cell),
        cells_(cells),
        pixels_(voting_pixels(cells, cell_)),
        stride_(ceil_divide(cells.width() + 3, simd::kVoteChunk) * simd::kVoteChunk),
        buffer_(std::ptrdiff_t{stride_} * kSlotRows * 3 + simd::kOverreadBytes) {
    const Size grid = hog_grid(image.size, cell_);
    voters_ = {1, 1, grid.width * cell_ - 1, grid.height * cell_ - 1};
    if (colour) {
      colours_ = Planes(cells, image.planes.count(), sizeof(float));
      resample(image, Taps(0, cell_, cells.x1, cells.x2, 0, image.size.width),
               Taps(0, cell_, cells.y1, cells.y2, 0, image.size.height), cells.y1, colours_);
    }
  }

  [[nodiscard]] const Rect& pixels() const { return pixels_; }
  [[nodiscard]] const Rect& voters() const { return voters_; }

  /// To be called for each row of pixels in turn, once its gradients are in the ring.
  void advance(GradientRing& ring, int y) {
    const int rows_done = y + 1 - pixels_.y1;
    if (rows_done <= 0 || y >= pixels_.y2 || rows_done % cell_ != 0) return;
    const int band = rows_done / cell_;
    vote(ring, y + 1 - cell_, band);
    simd::loops().block_factors(histograms(band - 1), stride_, energies(band + 1),
                                energies(band - 1), factors(band - 1));
    if (band >= 4) write_row(band - 2);
  }

 private:
  static constexpr int kSlotRows = simd::kDirections + 2;

  // Row r is cell row cells_.y1 - 2 + r. Its factors belong to the blocks above it.
  float* histograms(int row) { return &buffer_[std::ptrdiff_t{stride_} * kSlotRows * (row % 3)]; }
  float* energies(int row) { return histograms(row) + std::ptrdiff_t{stride_} * simd::kDirections; }
  float* factors(int row) { return energies(row) + stride_; }

  void vote(GradientRing& ring, int first_y, int band) {
    rows_.clear();
    shares_.clear();
    for (int y = std::max(first_y, voters_.y1); y < std::min(first_y + cell_, voters_.y2); ++y) {
      for (int layer = 0; layer < ring.layers(); ++layer) {
        rows_.push_back(ring.row(y, layer));
        shares_.push_back((static_cast<float>(y - first_y) + (cell_ % 2 == 0 ? 0.5F : 0.0F)) /
                          static_cast<float>(cell_));
      }
    }
    simd::loops().vote({.rows = rows_.data(),
                        .lower_shares = shares_.data(),
                        .row_count = static_cast<int>(rows_.size()),
                        .first_pixel = pixels_.x1 - ring.first_x(),
                        .end_pixel = std::min(pixels_.x2, voters_.x2) - ring.first_x(),
                        .cell = cell_,
                        .columns = stride_,
                        .upper = histograms(band - 1),
                        .lower = histograms(band)});
  }

  void write_row(int row) {
    const int y = cells_.y1 - 2 + row;
    simd::loops().normalise({.histograms = histograms(row) + 2,
                             .stride = stride_,
                             .factors_above = factors(row) + 1,
                             .factors_below = factors(row + 1) + 1,
                             .energies = energies(row) + 2,
                             .mean_colours = colours_.count() > 0
                                                 ? pointer_to(colours_, cells_.x1, y)
                                                 : simd::PlanePointer{},
                             .cell = static_cast<float>(cell_),
                             .count = cells_.width(),
                             .out = map_.planes.at<void>(0, cells_.x1, y),
                             .out_plane_stride = map_.planes.plane_stride(),
                             .quantised = map_.precision == Precision::kQuantised});
  }

  const FeatureMap& map_;
  int cell_;
  Rect cells_, pixels_, voters_;
  int stride_;
  std::vector<float> buffer_;
  Planes colours_;
  std::vector<simd::GradientRow> rows_;
  std::vector<float> shares_;
};

}  // namespace

int FeatureSpec::mirrored(int channel) const {
  if (!hog) return channel;
  if (channel < 18) return (27 - channel) % 18;
  if (channel < 27) return 18 + (27 - channel) % 9;
  if (channel < kPaddingChannel) return channel < 29 ? channel + 2 : channel - 2;
  return channel;
}

Size hog_grid(Size image, int cell) {
  return {(image.width + cell / 2) / cell, (image.height + cell / 2) / cell};
}

Rect hog_source(const HogTarget& target, Size size, const FeatureSpec& spec) {
  const Rect cells = cells_to_describe(target, size, spec);
  if (cells.empty()) return {};
  return intersection(voting_pixels(cells, target.cell).grown(1, 1), Rect::of(size));
}

void compute_hog(const Pixels& image, std::span<const HogTarget> targets, const FeatureSpec& spec) {
  std::vector<CellWriter> writers;
  Rect pixels, voters;
  int largest_cell = 0;
  for (const HogTarget& target : targets) {
    const Rect cells = cells_to_describe(target, image.size, spec);
    fill_padding(target, spec.hog_channels(), cells);
    if (cells.empty()) continue;
    const CellWriter& writer = writers.emplace_back(image, target, cells, spec.colour);
    pixels = hull(pixels, writer.pixels());
    voters = hull(voters, writer.voters());
    largest_cell = std::max(largest_cell, target.cell);
  }
  if (writers.empty()) return;
  GradientRing ring(image, pixels, largest_cell, spec.soft_bins);
  for (int y = pixels.y1; y < pixels.y2; ++y) {
    if (y >= voters.y1 && y < voters.y2) ring.compute(y);
    for (CellWriter& writer : writers) writer.advance(ring, y);
  }
}

}  // namespace partwise
