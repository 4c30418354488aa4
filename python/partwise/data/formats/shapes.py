"""The upright bounds of the shapes that people draw."""

import math
from collections.abc import Iterable, Sequence

Corners = tuple[float, float, float, float]


def bounds(coordinates: Sequence[float]) -> Corners:
    """Of x, y, x, y, ..."""
    if not coordinates or len(coordinates) % 2 or not all(map(math.isfinite, coordinates)):
        raise ValueError("a shape's points must be pairs of finite numbers")
    xs, ys = coordinates[::2], coordinates[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def bounds_of_points(points: Iterable[Sequence[float]]) -> Corners:
    """Any coordinates after x and y are passed over."""
    return bounds([float(value) for x, y, *_ in points for value in (x, y)])


def around(x: float, y: float, reach_x: float, reach_y: float) -> Corners:
    return x - reach_x, y - reach_y, x + reach_x, y + reach_y


def from_corner(x: float, y: float, width: float, height: float) -> Corners:
    return x, y, x + width, y + height


def rotated_box(box: Corners, degrees: float, pivot: tuple[float, float] | None = None) -> Corners:
    """Clockwise as the image is shown, by default about the box's centre."""
    if not degrees:
        return box
    x1, y1, x2, y2 = box
    centre = complex(*pivot) if pivot else complex(x1 + x2, y1 + y2) / 2
    turn = complex(*_cosine_and_sine(degrees))
    corners = [centre + (complex(x, y) - centre) * turn for x in (x1, x2) for y in (y1, y2)]
    return bounds_of_points((corner.real, corner.imag) for corner in corners)


def ellipse(x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0) -> Corners:
    cosine, sine = _cosine_and_sine(degrees)
    reach_x = math.hypot(radius_x * cosine, radius_y * sine)
    return around(x, y, reach_x, math.hypot(radius_x * sine, radius_y * cosine))


def _cosine_and_sine(degrees: float) -> tuple[float, float]:
    """Rounded, so that a quarter turn is exact."""
    angle = math.radians(degrees)
    return round(math.cos(angle), 12), round(math.sin(angle), 12)
