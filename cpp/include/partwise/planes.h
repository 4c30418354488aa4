// The storage of images, feature maps and score maps.
#pragma once

#include <cstddef>
#include <memory>

#include "partwise/geometry.h"

namespace partwise {

/// Uninitialised planes of 1-byte or 4-byte elements over a rectangle. They are addressed in the
/// coordinates of the whole image or level, so that code reads a tile as it reads the whole.
class Planes {
 public:
  Planes() = default;
  /// `spare_rows` more may be read, and not written, after the last plane.
  Planes(const Rect& area, int count, int element_size, int spare_rows = 0);

  [[nodiscard]] const Rect& area() const { return area_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int element_size() const { return element_size_; }
  [[nodiscard]] std::ptrdiff_t row_stride() const { return area_.width(); }
  [[nodiscard]] std::ptrdiff_t plane_stride() const { return row_stride() * area_.height(); }
  [[nodiscard]] std::size_t byte_count() const { return plane_stride() * count_ * element_size_; }

  template <typename Element>
  [[nodiscard]] Element* at(int plane, int x, int y) const {
    const std::ptrdiff_t index =
        plane * plane_stride() + (y - area_.y1) * row_stride() + (x - area_.x1);
    return reinterpret_cast<Element*>(data_.get() + index * element_size_);
  }

 private:
  struct Release {
    void operator()(std::byte* data) const;
  };

  Rect area_;
  int count_ = 0;
  int element_size_ = 0;
  std::unique_ptr<std::byte, Release> data_;
};

}  // namespace partwise
