// Boxes in pixels and rectangles of pixels or cells. The far edges are outside both.
#pragma once

#include <algorithm>

namespace partwise {

struct Box {
  double x1 = 0, y1 = 0, x2 = 0, y2 = 0;

  [[nodiscard]] double width() const { return x2 - x1; }
  [[nodiscard]] double height() const { return y2 - y1; }
  [[nodiscard]] double centre_x() const { return (x1 + x2) / 2; }
  [[nodiscard]] double centre_y() const { return (y1 + y2) / 2; }
  [[nodiscard]] double area() const { return std::max(width(), 0.0) * std::max(height(), 0.0); }
};

inline Box intersection(const Box& a, const Box& b) {
  return {std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
}

/// Intersection over union.
inline double overlap(const Box& a, const Box& b) {
  const double shared = intersection(a, b).area();
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

struct Size {
  int width = 0, height = 0;

  bool operator==(const Size&) const = default;
  [[nodiscard]] Box box() const {
    return {0, 0, static_cast<double>(width), static_cast<double>(height)};
  }
};

struct Rect {
  int x1 = 0, y1 = 0, x2 = 0, y2 = 0;

  static Rect of(Size size) { return {0, 0, size.width, size.height}; }
  [[nodiscard]] int width() const { return std::max(x2 - x1, 0); }
  [[nodiscard]] int height() const { return std::max(y2 - y1, 0); }
  [[nodiscard]] bool empty() const { return x2 <= x1 || y2 <= y1; }
  [[nodiscard]] bool contains(int x, int y) const { return x >= x1 && x < x2 && y >= y1 && y < y2; }
  [[nodiscard]] Rect grown(int x, int y) const { return {x1 - x, y1 - y, x2 + x, y2 + y}; }
};

inline Rect intersection(const Rect& a, const Rect& b) {
  return {std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
}

/// The smallest rectangle that holds both.
inline Rect hull(const Rect& a, const Rect& b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return {std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
}

/// Division that rounds down, for a positive divisor.
inline int floor_divide(int value, int divisor) {
  return (value >= 0 ? value : value - divisor + 1) / divisor;
}

inline int ceil_divide(int value, int divisor) { return -floor_divide(-value, divisor); }

}  // namespace partwise
