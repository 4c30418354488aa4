"""Why AP50 is lost, after TIDE (Bolya, Foley, Hays and Hoffman, 2020), and what is confused.

Every false alarm and every miss gets one cause. A cause's loss is what AP50 would gain if all its
errors were mended, and no others.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Columns
from partwise.data.boxes import areas
from partwise.detection.evaluation import Truth, average_precision, match
from partwise.models.types import Losses

CAUSES = [field.name for field in fields(Losses)]
_NEVER, _SMALL, _CLASS, _LOOSE, _DUPLICATE, _BACKGROUND, _UNLABELLED = range(len(CAUSES))
_HIT, _IGNORED = -1, -2
_MATCH, _TOUCH = 0.5, 0.1
"""A box that overlaps no object by the second has nothing to do with any."""


class Scene(NamedTuple):
    """One image's detections, best first, and all its boxes. Labels are indices of classes."""

    boxes: Array
    scores: Array
    labels: Array
    truth: Truth


@dataclass(frozen=True, eq=False)
class _Verdicts(Columns):
    scores: Array
    labels: Array
    causes: Array
    targets: Array
    """The object that each is on or near, or -1."""
    boxes: Array
    images: Array


def _judged(scene: Scene, first: int = 0, image: int = 0) -> _Verdicts:
    """Its objects are numbered from `first`."""
    truth, count = scene.truth, len(scene.boxes)
    causes, targets = np.full(count, _BACKGROUND), np.full(count, -1)
    for label in np.unique(scene.labels):
        own, alike = np.flatnonzero(scene.labels == label), truth.labels == label
        boxes = scene.boxes[own]
        matched = np.append(np.flatnonzero(alike), -1)[match(boxes, truth[alike])]
        same, near = _nearest(boxes, truth, alike & ~truth.ignored)
        other, rival = _nearest(boxes, truth, ~alike & ~truth.ignored)
        cases = [
            (np.append(truth.ignored, False)[matched], _IGNORED, -1),
            (matched >= 0, _HIT, matched),
            (other >= np.maximum(same, _MATCH), _CLASS, rival),
            (same >= _MATCH, _DUPLICATE, near),
            (same >= _TOUCH, _LOOSE, near),
            (other < _TOUCH, _UNLABELLED, -1),
        ]
        conditions, kinds, objects = zip(*cases, strict=True)
        causes[own] = np.select(conditions, kinds, _BACKGROUND)
        targets[own] = np.select(conditions, objects, -1)
    targets, images = np.where(targets < 0, -1, targets + first), np.full(count, image)
    verdicts = _Verdicts(scene.scores, scene.labels, causes, targets, scene.boxes, images)
    return verdicts[causes != _IGNORED]


def _best_first(scenes: Sequence[Scene]) -> _Verdicts:
    firsts = np.cumsum([0, *(len(scene.truth) for scene in scenes)]).tolist()
    found = _Verdicts.join([_judged(scene, firsts[i], i) for i, scene in enumerate(scenes)])
    return found[np.argsort(-found.scores, kind="stable")]


def _nearest(boxes: Array, truth: Truth, among: Array) -> tuple[Array, Array]:
    overlaps, nearest = _core.nearest(boxes, truth.boxes[among])
    return overlaps, np.append(np.flatnonzero(among), -1)[nearest]


def lost_ap(
    scenes: Sequence[Scene], smallest: Sequence[float]
) -> list[tuple[Losses, float | None]]:
    """For each class, given the `smallest` size that was searched: its losses, and the size that a
    search would have to start from, if it missed any objects below that.
    """
    truth, found = Truth.join([scene.truth for scene in scenes]), _best_first(scenes)
    missed = ~truth.ignored & ~np.isin(np.arange(len(truth)), found.targets[found.causes == _HIT])
    sizes, results = np.sqrt(areas(truth.boxes)), []
    for label, least in enumerate(smallest):
        own = (truth.labels == label) & ~truth.ignored
        small = own & missed & (sizes < least)
        losses = _losses(_with_unlabelled(found, label), label, own, own & missed & ~small, small)
        # An octave at a time: far below what it has learned, a model rejects little and is slow.
        needed = max(float(np.quantile(sizes[small], 0.1)), least / 2) if small.any() else None
        results.append((losses, needed))
    return results


def probably_unlabelled(scenes: Sequence[Scene], classes: int) -> list[list[tuple[int, Array]]]:
    """For each class, the scene and the box of each detection with that cause, best first."""
    found, results = _best_first(scenes), []
    for label in range(classes):
        own = found[
            (_with_unlabelled(found, label).causes == _UNLABELLED) & (found.labels == label)
        ]
        results.append(list(zip(own.images.tolist(), own.boxes, strict=True)))
    return results


def _with_unlabelled(found: _Verdicts, label: int) -> _Verdicts:
    """A box far from any label may be an object only if it scores as a quarter of the hits do."""
    hits = found.scores[(found.labels == label) & (found.causes == _HIT)]
    usual = max(np.quantile(hits, 0.25), 0.5) if len(hits) else np.inf
    doubtful = (found.causes == _UNLABELLED) & (found.scores < usual)
    return replace(found, causes=np.where(doubtful, _BACKGROUND, found.causes))


def _losses(found: _Verdicts, label: int, objects: Array, missed: Array, small: Array) -> Losses:
    """The last three are flags over all labelled boxes."""
    own, hits, count = found.labels == label, found.causes == _HIT, int(objects.sum())
    before, on_missed = average_precision(hits[own], count), np.append(missed, False)[found.targets]
    misses = {_SMALL: small.sum(), _NEVER: missed.sum() - len(set(found.targets[on_missed]))}

    def gain(cause: int) -> float:
        # The best attempt at each missed object becomes a hit. The cause's other errors go.
        attempts = np.flatnonzero((found.causes == cause) & on_missed)
        mended = np.zeros(len(found), bool)
        mended[attempts[np.unique(found.targets[attempts], return_index=True)[1]]] = True
        kept, left = own & (found.causes != cause) | mended, count - misses.get(cause, 0)
        after = average_precision((hits | mended)[kept], left) if left else float(count > 0)
        return max(after - before, 0.0)

    return Losses(*map(gain, range(len(CAUSES))))


def confusions(scenes: Iterable[Scene]) -> Counter[tuple[int, int]]:
    """How often each class was taken for each, with -1 for the background."""
    counts = Counter[tuple[int, int]]()
    for scene in scenes:
        found, labels = _judged(scene), np.append(scene.truth.labels, -1)
        on = np.flatnonzero(found.causes == _HIT)
        wrong = np.flatnonzero(
            (found.causes == _CLASS) & ~np.isin(found.targets, found.targets[on])
        )
        on = np.r_[on, wrong[np.unique(found.targets[wrong], return_index=True)[1]]]
        objects = np.full(len(found), -1)
        objects[on] = found.targets[on]
        counts.update(zip(labels[objects].tolist(), found.labels.tolist(), strict=True))
        missed = np.setdiff1d(np.flatnonzero(~scene.truth.ignored), objects)
        counts.update((label, -1) for label in labels[missed].tolist())
    return counts
