"""Training on objects that lie at any angle, from their upright bounding boxes.

An object is taken to fill an ellipse. Turning it changes its box's sides but not their diagonal,
so the diagonal gives its scale at every angle. Each object's angle is the one at which it looks
most like the others. The images are then turned, and training goes on as for upright objects.
"""

from dataclasses import replace

import numpy as np
from PIL.Image import Resampling

from partwise import _core
from partwise.arrays import Array
from partwise.data.boxes import sides
from partwise.data.images import to_picture
from partwise.detection.evaluation import Truth
from partwise.detection.training.examples import Scene
from partwise.features import hog
from partwise.progress import track
from partwise.runtime import map_in_order

_STEPS = 36
_PATCH, _CELL = 48, 6
_STARTS = 8
_LOOKS_UPRIGHT = 0.5
"""The share of its best likeness from which a turned object is not safe to call background."""


def turn_upright(scenes: list[Scene], rotations: int, rng: np.random.Generator) -> list[Scene]:
    """Each scene at each rotation. An object is labelled at the rotation nearest to its own."""
    views = np.concatenate(list(track(map_in_order(_views, scenes), "aligning", len(scenes))))
    likeness = _align(views - views.mean(axis=(0, 1)), rng)
    angles = likeness.argmax(axis=1) * 360 / _STEPS
    extents = sides(np.concatenate([scene.truth.boxes for scene in scenes]))
    offset, shape = _upright_shape(extents, angles)
    upright = np.hypot(*extents.T)[:, None] * shape
    nearest = np.rint((angles + offset) * rotations / 360) % rotations
    turned: list[Scene] = []
    first = 0
    for scene in scenes:
        own = slice(first, first := first + len(scene.truth.boxes))
        for turn in range(rotations):
            angle = 360 * turn / rotations
            size = _core.turned_size(*scene.size, angle)
            centres = _turned_centres(scene, angle) + np.array(size) / 2
            boxes = np.hstack([centres - upright[own] / 2, centres + upright[own] / 2])
            step = round((angle - offset) * _STEPS / 360) % _STEPS
            alike = likeness[own, step] > _LOOKS_UPRIGHT * likeness[own].max(axis=1)
            ignored = scene.truth.ignored | (nearest[own] != turn)
            kept = alike | scene.truth.ignored | ~ignored
            truth = Truth(boxes[kept], ignored[kept], scene.truth.crowd[kept])
            turned.append(replace(scene, index=len(turned), size=size, truth=truth, angle=angle))
    return turned


def _views(scene: Scene) -> Array:
    """Objects x steps x features: each object's HOG, turned clockwise by each step."""
    picture = to_picture(scene.source.image)
    views = np.zeros((len(scene.truth.boxes), _STEPS, (_PATCH // _CELL - 2) ** 2 * 31), np.float32)
    for own, box in zip(views, scene.truth.boxes, strict=True):
        centre, reach = (box[:2] + box[2:]) / 2, 0.9 * np.hypot(*(box[2:] - box[:2]))
        x1, y1, x2, y2 = np.rint([*(centre - reach), *(centre + reach)]).astype(int).tolist()
        patch = picture.crop((x1, y1, x2, y2)).resize((_PATCH * 3 // 2,) * 2, Resampling.BILINEAR)
        for step in range(_STEPS):
            turned = np.asarray(patch.rotate(-360 * step / _STEPS, Resampling.BILINEAR))
            middle = slice(_PATCH // 4, _PATCH // 4 + _PATCH)
            own[step] = hog(turned[middle, middle], _CELL, soft_bins=True).ravel()
    return views


def _align(views: Array, rng: np.random.Generator) -> Array:
    """Objects x steps: the likeness to a template that is the mean of each object's best view."""
    everyone, flat = np.arange(len(views)), views.reshape(-1, views.shape[2])
    templates = np.vstack([views[:, 0].mean(axis=0), views[rng.permutation(everyone)[:_STARTS], 0]])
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


def _turned_centres(scene: Scene, degrees: float) -> Array:
    """From the centre of the turned image."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    boxes = scene.truth.boxes
    return (
        (boxes[:, :2] + boxes[:, 2:] - scene.size) / 2 @ np.array([[cosine, sine], [-sine, cosine]])
    )
