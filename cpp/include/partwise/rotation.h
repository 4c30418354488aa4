#pragma once

#include "partwise/image.h"

namespace partwise {

/// The angle of one of `count` rotations that are evenly spaced.
inline double degrees_of(int index, int count) { return 360.0 * index / count; }

/// Rotates an image about its centre, onto a canvas that holds all of it, so that objects which
/// lean anticlockwise by `degrees` stand upright.
class Rotation {
 public:
  Rotation(Size image, double degrees);

  [[nodiscard]] Size canvas() const { return canvas_; }
  /// As floats. The canvas's corners continue the image's edges.
  [[nodiscard]] Pixels apply(const Pixels& image) const;
  /// On the canvas, the bounds of the ellipse that fills a box of the image.
  [[nodiscard]] Box apply(const Box& box) const;
  /// In the image, the bounds of the ellipse that fills a box of the canvas.
  [[nodiscard]] Box back(const Box& box) const;
  /// The same, but empty for what was found in the canvas's corners.
  [[nodiscard]] Box object_back(const Box& box) const;

 private:
  struct Point {
    double x, y;
  };
  [[nodiscard]] Point back(Point point) const;

  Size image_, canvas_;
  double cosine_, sine_;
};

}  // namespace partwise
