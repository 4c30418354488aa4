"""A labelled data set that needs no download: jointed figures drawn over photographs.

The two photographs come with scikit-learn (Creative Commons Attribution 2.0, by danielbuechele and
vultilion on Flickr).
"""

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from sklearn.datasets import load_sample_images

from partwise import _core
from partwise._util.arrays import Array
from partwise.data.dataset import Dataset

_SIZE = (400, 300)
_FINE = 2
"""Shapes are drawn this many times larger and then shrunk, for smooth edges."""


def draw_dataset(images: int = 60, random_state: int | None = 0) -> Dataset:
    """Each image has one to three of the class "figure", among loose limbs."""
    rng = np.random.default_rng(random_state)
    photos = [Image.fromarray(photo) for photo in load_sample_images().images]
    scenes = [_draw_scene(photos[index % len(photos)], rng) for index in range(images)]
    return Dataset.of([pixels for pixels, _ in scenes], [boxes for _, boxes in scenes], "figure")


def _draw_scene(photo: Image.Image, rng: np.random.Generator) -> tuple[Array, Array]:
    size = np.array(_SIZE)
    extent = size * rng.uniform(0.7, 1.4)
    corner = rng.uniform(size=2) * (photo.size - extent)
    picture = photo.resize(tuple(size * _FINE), box=(*corner, *(corner + extent)))
    picture = ImageOps.mirror(picture) if rng.random() < 0.5 else picture
    canvas = ImageDraw.Draw(picture)
    for _ in range(6):
        limb = _limb(
            rng.uniform(size=2) * size, rng.uniform(0, 2 * np.pi), rng.uniform(15, 40), rng
        )
        _stroke(canvas, limb, rng.uniform(5, 12), _colour(rng))
    boxes = np.zeros((0, 4))
    for _ in range(rng.integers(1, 4)):
        height = rng.uniform(90, 200)
        top = rng.uniform([0.4 * height, 0], size - [0.4 * height, height])
        strokes = _figure(top, height, rng)
        points = np.vstack([line + sign * width / 2 for line, width in strokes for sign in (-1, 1)])
        box = np.hstack([points.min(axis=0), points.max(axis=0)])[None]
        if _core.nearest(box, boxes)[0][0] < 0.1:
            boxes, colour = np.vstack([boxes, box]), _colour(rng)
            for line, width in strokes:
                _stroke(canvas, line, width, colour)
    return np.asarray(picture.reduce(_FINE)), boxes


def _figure(top: Array, height: float, rng: np.random.Generator) -> list[tuple[Array, float]]:
    """Lines with their widths: the head, the trunk, two arms and two legs."""
    head, neck, hip = (top + height * np.array([rng.normal(0, 0.02), y]) for y in (0.1, 0.25, 0.54))
    strokes = [(head[None], 0.19 * height), (np.array([neck, hip]), 0.13 * height)]
    for side in (-1, 1):
        strokes.append(
            (_limb(neck, side * rng.uniform(0.4, 1.5), 0.17 * height, rng), 0.06 * height)
        )
        strokes.append(
            (_limb(hip, side * rng.uniform(0.1, 0.6), 0.22 * height, rng), 0.07 * height)
        )
    return strokes


def _limb(start: Array, angle: float, length: float, rng: np.random.Generator) -> Array:
    angles = angle + np.array([0, rng.normal(0, 0.4)])
    steps = length * np.column_stack([np.sin(angles), np.cos(angles)])
    return np.vstack([start, start + steps.cumsum(axis=0)])


def _colour(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(rng.integers(0, 256, 3).tolist())


def _stroke(
    canvas: ImageDraw.ImageDraw, line: Array, width: float, colour: tuple[int, ...]
) -> None:
    points, radius = line * _FINE, width * _FINE / 2
    canvas.line(points.ravel().tolist(), colour, round(2 * radius))
    for point in points:
        canvas.ellipse([*(point - radius), *(point + radius)], colour)
