"""Cut-out objects and random background patches, from INRIA Person and Pascal VOC."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

import partwise as pw
from partwise._core import nearest
from partwise.data.boxes import sides
from partwise.data.folders import image_files

_MARGIN = 0.08
_LEAST_SIDE = 16
_LONGEST_SIDE = 192


@dataclass
class Patches:
    images: list[np.ndarray]
    labels: np.ndarray

    @classmethod
    def of(cls, objects: list[np.ndarray], background: list[np.ndarray]) -> Patches:
        return cls(
            objects + background,
            np.repeat(["object", "background"], [len(objects), len(background)]),
        )


def _cut(picture: Image.Image, box: np.ndarray) -> np.ndarray:
    patch = picture.crop(np.rint(box).astype(int).tolist())
    patch.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return np.asarray(patch)


def _random_boxes(
    size: tuple[int, int], shapes: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    extents = np.minimum(rng.choice(shapes, count), size)
    corners = rng.uniform(size=(count, 2)) * (size - extents)
    return np.hstack([corners, corners + extents])


def voc_patches(data: pw.Dataset, label: str, negatives: int) -> Patches:
    """Background patches have the sizes of the objects, and overlap none of them by 0.2."""
    rng, objects, background = np.random.default_rng(0), [], []
    shapes = np.vstack([sides(s.boxes[s.labels == label]) for s in data])
    shapes = shapes[shapes.min(axis=1) >= _LEAST_SIDE] * (1 + 2 * _MARGIN)
    for sample in data:
        picture, own = Image.open(sample.image).convert("RGB"), sample.labels == label
        boxes = sample.boxes[own & ~sample.ignored]
        boxes = boxes[sides(boxes).min(axis=1) >= _LEAST_SIDE]
        grown = boxes + np.hstack([-sides(boxes), sides(boxes)]) * _MARGIN
        objects += [_cut(picture, box) for box in np.clip(grown, 0, picture.size * 2)]
        boxes = _random_boxes(picture.size, shapes, -(-negatives // len(data)), rng)
        clear = nearest(boxes, sample.boxes[own])[0] < 0.2
        background += [_cut(picture, box) for box in boxes[clear]]
    return Patches.of(objects, background)


def _inria_patches(people: list[Path], scenes: list[Path], negatives: int) -> Patches:
    rng, objects, background = np.random.default_rng(0), [], []
    for path in people:
        picture = Image.open(path).convert("RGB")
        objects.append(_cut(picture, np.tile(picture.size, 2) / 2 + [-32, -64, 32, 64]))
    shapes = np.outer(np.geomspace(1, 2.5, 20), [64, 128])
    for path in scenes:
        picture = Image.open(path).convert("RGB")
        for box in _random_boxes(picture.size, shapes, -(-negatives // len(scenes)), rng):
            background.append(np.asarray(picture.resize((64, 128), box=box.tolist())))
    return Patches.of(objects, background)


def inria_task(folder: Path, negatives: int) -> tuple[Patches, Patches]:
    """The full set's own split; or, of `person` and `background`, alternate source images."""
    if (folder / "Train").is_dir():
        parts = [("96X160H96/Train/pos", "Train/neg"), ("70X134H96/Test/pos", "Test/neg")]
        groups = [[image_files(folder / name) for name in part] for part in parts]
    else:
        people, scenes = image_files(folder / "person"), image_files(folder / "background")
        sources = np.unique(
            [re.sub(r"[a-z]$", "", path.stem) for path in people], return_inverse=True
        )[1]
        groups = [
            [[p for p, s in zip(people, sources, strict=True) if s % 2 == half], scenes[half::2]]
            for half in (0, 1)
        ]
    train, test = (_inria_patches(*group, negatives) for group in groups)
    return train, test
