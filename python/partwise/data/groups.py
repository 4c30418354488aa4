"""Which images must stay on one side of every split and fold.

A model that has seen one frame of a video all but knows the next. So copies, near copies and the
images that the user's pattern puts together form groups. Each image is compared with its nearest
neighbours only, by a thumbnail of its middling details.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.threads import map_batched
from partwise.data.sample import Sample
from partwise.errors import PartwiseError, shown
from partwise.images.photos import original_of
from partwise.images.pixels import (
    PLAIN,
    ImageLike,
    ReadOptions,
    file_of,
    image_size,
    overview,
    read_pixels,
)

_SIDE = 16
_NEAR, _REPEAT, _SAME = 0.9, 0.96, 0.9995
"""Correlations of thumbnails: near copies, a photo moved by a few pixels, and one saved twice."""
_KEPT_REPEAT = 4
"""One in so many stays, since a thumbnail does not show how the objects themselves differ."""
_NEIGHBOURS = 8
_LONGEST_CHAIN = 0.2
"""A video's frames each resemble the next. It is cut into stretches of this fraction of all."""


def named_groups(images: Sequence[object], pattern: str | None) -> list[object]:
    """Equal for Roboflow's copies of a photo, and for paths in which `pattern` finds the same."""
    names: list[object] = [original_of(image) or index for index, image in enumerate(images)]
    if pattern is None:
        return names
    try:
        matches = [re.search(pattern, file_of(image).replace("\\", "/")) for image in images]
    except (re.error, TypeError) as error:
        raise PartwiseError(
            f"group is {shown(pattern)}, which is no regular expression ({error})"
        ) from None
    if not any(matches):
        raise PartwiseError(
            f"group is {shown(pattern)}, which is found in no image's path; "
            r"give a regular expression such as 'slide\d+'"
        )
    return [
        own.groups() or (own[0],) if own else name for own, name in zip(matches, names, strict=True)
    ]


class SampleGroups:
    """A fixed camera's images look alike, but are near copies only if their boxes agree too."""

    def __init__(
        self,
        samples: Sequence[Sample],
        names: Sequence[object],
        reading: ReadOptions = PLAIN,
        shrunk: Array | None = None,
    ) -> None:
        """`shrunk` holds each image's `thumbnail`, from a caller that has decoded them anyway."""
        self._samples, images = samples, [sample.image for sample in samples]
        self._thumbnails = _details(_thumbnails(images, reading) if shrunk is None else shrunk)
        self.numbers = _linked(names, self._thumbnails, partial(self._agree, 0.4, 0.7))

    def distinct(self) -> list[int]:
        """All but most of the images that repeat an earlier one, with the same boxes."""
        kept: dict[int, list[int]] = defaultdict(list)
        repeats = Counter[int]()
        for index, group in enumerate(self.numbers.tolist()):
            earlier = np.array(kept[group][-_NEIGHBOURS:], int)
            least = _REPEAT if len(self._samples[index].boxes) else _SAME
            alike = earlier[self._thumbnails[earlier] @ self._thumbnails[index] >= least]
            repeated = any(self._agree(0.85, 1, index, other) for other in alike)
            repeats[group] += repeated
            if not repeated or repeats[group] % _KEPT_REPEAT == 0:
                kept[group].append(index)
        return sorted(chain.from_iterable(kept.values()))

    def _agree(self, overlap: float, fraction: float, i: int, k: int) -> bool:
        ours, theirs = self._samples[i], self._samples[k]
        a, b = (one.boxes / np.tile(image_size(one.image), 2) for one in (ours, theirs))
        overlaps, nearest = _core.nearest(a, b)
        same = np.append(theirs.labels, "")[nearest] == ours.labels
        return bool((same & (overlaps > overlap)).sum() >= fraction * max(len(a), len(b)))


def groups_of_images(
    images: Sequence[ImageLike],
    labels: Array,
    names: Sequence[object],
    reading: ReadOptions = PLAIN,
) -> Array:
    """Where most of a class looks the same, as in inspection, only true copies go together."""
    thumbnails = _details(_thumbnails(images, reading))
    groups = _linked(names, thumbnails, lambda i, k: labels[i] == labels[k])
    alike = {
        label
        for label in np.unique(labels)
        if np.bincount(groups[labels == label]).max() > 0.6 * (labels == label).sum()
    }
    if not alike:
        return groups
    return _linked(names, thumbnails, lambda i, k: labels[i] == labels[k] not in alike)


def thumbnail(pixels: Array) -> Floats:
    return _core.resize(pixels, _SIDE, _SIDE).mean(axis=0)


def _thumbnails(images: Sequence[ImageLike], reading: ReadOptions) -> Floats:
    """Blank for an image that cannot be read."""

    def shrink(image: ImageLike) -> Array:
        with suppress(PartwiseError):
            return thumbnail(read_pixels(overview(image, 1024), reading=reading))
        return np.zeros((_SIDE, _SIDE), np.float32)

    return np.reshape(map_batched(shrink, images), (-1, _SIDE, _SIDE))


def _details(small: Floats) -> Floats:
    """Of unit length, or zero for a blank image."""
    from scipy.ndimage import gaussian_filter

    details = (small - gaussian_filter(small, (0, 2, 2))).reshape(-1, _SIDE**2)
    lengths = np.linalg.norm(details, axis=1, keepdims=True)
    return np.where(lengths > 1, details / np.maximum(lengths, 1), 0)


def _linked(
    names: Sequence[object], thumbnails: Floats, agree: Callable[[int, int], bool]
) -> Array:
    """Each image's group, as the index of one of its members."""
    from scipy.cluster.hierarchy import DisjointSet

    sets, first = DisjointSet(range(len(names))), dict[object, int]()
    for index, (name, thumbnail) in enumerate(zip(names, thumbnails, strict=True)):
        sets.merge(first.setdefault(name, index), index)
        if thumbnail.any():
            sets.merge(first.setdefault(thumbnail.tobytes(), index), index)
    for i, k in _similar_pairs(thumbnails, _NEAR):
        a, b = sets[i], sets[k]
        short = sets.subset_size(a) + sets.subset_size(b) <= _LONGEST_CHAIN * len(names)
        still = thumbnails[a] @ thumbnails[b] >= _NEAR
        if a != b and ((short and agree(i, k)) or (still and agree(a, b))):
            sets.merge(a, b)
    return np.array([sets[index] for index in range(len(names))], int)


def _similar_pairs(thumbnails: Floats, least: float) -> Iterator[tuple[int, int]]:
    """The most alike first."""
    from scipy.spatial import KDTree

    used = np.flatnonzero(thumbnails.any(axis=1))
    if len(used) < 2:
        return
    rows = thumbnails[used]
    axes = np.linalg.svd(rows[:: 1 + len(rows) // 1000].astype(float), full_matrices=False)[2]
    points, count = rows @ axes[:16].T, min(_NEIGHBOURS, len(rows))
    found = KDTree(points).query(points, count, eps=1, distance_upper_bound=(2 - 2 * least) ** 0.5)
    ours, ranks = np.nonzero(np.isfinite(found[0]))
    theirs = found[1][ours, ranks]
    likeness = np.array([rows[i] @ rows[k] for i, k in zip(ours, theirs, strict=True)])
    for n in np.argsort(-likeness, kind="stable"):
        if likeness[n] >= least:
            yield int(used[ours[n]]), int(used[theirs[n]])
