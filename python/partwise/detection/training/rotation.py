"""Training on objects that lie at any angle, from their upright bounding boxes.

An object is taken to fill an ellipse. Rotating it changes its box's sides but not their diagonal,
so the diagonal gives its scale at every angle. Each object's angle is the one at which it looks
most like the others. The images are then rotated, and training goes on as for upright objects.
"""

from dataclasses import replace

import numpy as np
from PIL.Image import Resampling

from partwise import _core
from partwise._util.arrays import Array
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.data.boxes import sides
from partwise.detection.training.examples import TrainingImage
from partwise.detection.training.options import RotationOptions
from partwise.features import hog
from partwise.images.pixels import to_picture


def rotate_upright(
    images: list[TrainingImage], rotations: int, options: RotationOptions, rng: np.random.Generator
) -> list[TrainingImage]:
    """Each image at each rotation. An object is labelled at the rotation nearest to its own."""
    by_image = map_in_order(lambda image: _views(image, options), images)
    views, steps = (
        np.concatenate(list(track(by_image, "aligning", len(images), 0.03))),
        options.steps,
    )
    likeness = _align(views - views.mean(axis=(0, 1)), options.starts, rng)
    angles = likeness.argmax(axis=1) * 360 / steps
    extents = sides(np.concatenate([image.truth.boxes for image in images]))
    offset, shape = _upright_shape(extents, angles)
    upright = np.hypot(*extents.T)[:, None] * shape
    nearest = np.rint((angles + offset) * rotations / 360) % rotations
    rotated: list[TrainingImage] = []
    first = 0
    for image in images:
        own = slice(first, first := first + len(image.truth.boxes))
        for rotation in range(rotations):
            angle = 360 * rotation / rotations
            bounds = _core.rotate_boxes(image.truth.boxes, *image.size, angle)
            centres = (bounds[:, :2] + bounds[:, 2:]) / 2
            boxes = np.hstack([centres - upright[own] / 2, centres + upright[own] / 2])
            step = round((angle - offset) * steps / 360) % steps
            alike = likeness[own, step] > options.looks_upright * likeness[own].max(axis=1)
            ignored = image.truth.ignored | (nearest[own] != rotation)
            kept = alike | image.truth.ignored | ~ignored
            truth = replace(image.truth, boxes=boxes, ignored=ignored)[kept]
            rotated.append(replace(image, truth=truth, angle=angle))
    return rotated


def _views(image: TrainingImage, options: RotationOptions) -> Array:
    """Objects x steps x features: each object's HOG, rotated clockwise by each step."""
    picture, steps, side = to_picture(image.region.image), options.steps, options.patch
    views = np.zeros(
        (len(image.truth.boxes), steps, (side // options.cell - 2) ** 2 * 31), np.float32
    )
    for own, box in zip(views, image.truth.boxes, strict=True):
        centre, reach = (box[:2] + box[2:]) / 2, 0.9 * np.hypot(*(box[2:] - box[:2]))
        x1, y1, x2, y2 = np.rint([*(centre - reach), *(centre + reach)]).astype(int).tolist()
        patch = picture.crop((x1, y1, x2, y2)).resize((side * 3 // 2,) * 2, Resampling.BILINEAR)
        for step in range(steps):
            rotated = np.asarray(patch.rotate(-360 * step / steps, Resampling.BILINEAR))
            middle = slice(side // 4, side // 4 + side)
            own[step] = hog(rotated[middle, middle], options.cell, soft_bins=True).ravel()
    return views


def _align(views: Array, starts: int, rng: np.random.Generator) -> Array:
    """Objects x steps: the likeness to a template that is the mean of each object's best view."""
    everyone, flat = np.arange(len(views)), views.reshape(-1, views.shape[2])
    templates = np.vstack([views[:, 0].mean(axis=0), views[rng.permutation(everyone)[:starts], 0]])
    for _ in range(8):
        likeness = _core.dot_products(flat, templates).T.reshape(len(templates), *views.shape[:2])
        templates = np.array([views[everyone, own.argmax(axis=1)].mean(axis=0) for own in likeness])
    best = likeness[np.linalg.norm(templates, axis=1).argmax()]
    # The commonest pose counts as upright.
    return np.roll(best, -np.bincount(best.argmax(axis=1)).argmax(), axis=1)


def _upright_shape(extents: Array, angles: Array) -> tuple[float, Array]:
    """The angle to add so that the ellipse's axes are upright, and its sides for a diagonal of 1.

    A box of W x H around an ellipse of w x h at angle a has W^2 - H^2 = (w^2 - h^2) cos 2a.
    """
    squares = extents**2
    stretch = (squares[:, 0] - squares[:, 1]) / squares.sum(axis=1)
    waves = np.column_stack([np.cos(np.radians(2 * angles)), -np.sin(np.radians(2 * angles))])
    # The penalty keeps the offset at 0 when all objects lie alike, and say nothing about it.
    along, across = np.linalg.solve(
        waves.T @ waves + np.diag([1e-6, 0.02 * len(waves)]), waves.T @ stretch
    )
    amount = np.clip(np.copysign(np.hypot(along, across), along), -0.98, 0.98)
    offset = (
        np.degrees(np.arctan2(across * np.sign(along), abs(along))) / 2 if abs(amount) > 0.1 else 0
    )
    return float(offset), np.sqrt([(1 + amount) / 2, (1 - amount) / 2])
