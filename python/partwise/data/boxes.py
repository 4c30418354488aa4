"""Arithmetic on arrays of x1, y1, x2, y2."""

import numpy as np

from partwise._util.arrays import Array

LEAST_SIDE = 1.5
"""Pixels. A narrower box is a dot or a stray click; VOC writes a single point as a box of one."""


def sides(boxes: Array) -> Array:
    """Width and height."""
    return boxes[:, 2:] - boxes[:, :2]


def areas(boxes: Array) -> Array:
    return np.maximum(sides(boxes), 0).prod(axis=1)


def clipped(boxes: Array, size: tuple[int, int]) -> Array:
    return np.clip(boxes, 0, np.array([*size, *size], boxes.dtype))


def centred_in(boxes: Array, area: Array) -> Array:
    """Of areas that touch, only one holds each box."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return ((centres >= area[:2]) & (centres < area[2:])).all(axis=1)


def window_around(box: Array, side: float, zoom: float, size: tuple[int, int]) -> Array:
    """Whole pixels within the image: a square of `side`, or `zoom` times the box if larger."""
    extent = np.minimum(np.maximum(side, zoom * (box[2:] - box[:2])), size).astype(int)
    corner = np.clip((box[:2] + box[2:] - extent) / 2, 0, size - extent).astype(int)
    return np.r_[corner, corner + extent]


def is_usable(boxes: Array, size: tuple[int, int], least: float = LEAST_SIDE) -> Array:
    return sides(clipped(boxes, size)).min(axis=1) >= least


def are_dots(boxes: Array) -> Array:
    return sides(boxes).max(axis=1) < LEAST_SIDE


def around_dots(boxes: Array, side: float | None) -> Array:
    """With a square of `side`, if there is one, in place of each dot."""
    if not side:
        return boxes
    squares = np.tile(boxes[:, :2] + boxes[:, 2:], 2) / 2 + np.array([-1, -1, 1, 1]) * side / 2
    return np.where(are_dots(boxes)[:, None], squares, boxes)
