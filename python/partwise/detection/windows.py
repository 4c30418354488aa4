"""Searching a huge image window by window.

Each window has a rim as wide as two objects, and keeps the detections that are centred within the
rest. Objects too large for the rim are left to the same search of a reduced image.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise._util.clusters import distribute
from partwise._util.progress import track
from partwise._util.threads import PicklesWithoutCaches
from partwise.data.boxes import centred_in, sides
from partwise.detection.detections import Detections
from partwise.detection.engine import Engine, Place, Result, best_first
from partwise.detection.options import DetectOptions
from partwise.errors import PartwiseError
from partwise.images.windows import Window
from partwise.models.types import Family

_SIDE = 3584
"""Of a window without its rim, in its own pixels."""
_LARGEST = 640
"""Objects of about so many pixels need a rim that doubles what is read."""
_WIDEST_RIM = 2500


@dataclass(frozen=True)
class _Task:
    window: Window
    area: Array
    """The window without its rim."""
    options: DetectOptions


@dataclass(eq=False)
class _Job(PicklesWithoutCaches):
    families: Sequence[Family]
    backbone: Any
    keep_evidence: bool
    whole: Window

    @cached_property
    def engine(self) -> Engine:
        return Engine(list(map(_at_any_size, self.families)))


def search_in_windows(
    families: Sequence[Family],
    whole: Window,
    backbone: Any,
    options: DetectOptions,
    keep_evidence: bool,
) -> Result:
    if any(family.stretch for family in families):
        raise PartwiseError(
            f"{whole.path}: is too large for a model that stretches each image to a square; "
            "train without --stretch"
        )
    # The reduced windows take longest, so the time left would be too short with them at the end.
    tasks = list(_plan(families, whole, options))[::-1]
    job = _Job(families, backbone, keep_evidence, whole)
    results = list(track(distribute(_search, job, tasks), whole.path.name, len(tasks)))
    reductions = np.repeat([task.window.reduction for task in tasks], [len(r[0]) for r in results])
    order = np.argsort(-np.concatenate([own.scores for own, _ in results]), kind="stable")
    found, evidence = best_first(results)
    kept = np.flatnonzero(~_seen_twice(found, reductions[order], families, options))
    return found[kept], evidence and [evidence[i] for i in kept]


def _at_any_size(family: Family) -> Family:
    """A window may be smaller than the training images, but has no lower resolution."""
    embedding = family.embedding
    if embedding and embedding.scale:
        embedding = replace(embedding, side=32)
    return replace(family, star=replace(family.star, image_side=0), embedding=embedding)


def _plan(families: Sequence[Family], whole: Window, options: DetectOptions) -> Iterator[_Task]:
    # An octave above its smallest size, every family has its parts.
    least = 2 * max(family.star.min_size for family in families)
    factor = 2 ** int(np.clip(math.log2(_LARGEST / least), 1, 3))
    shapes = sides(np.array([c.window for family in families for c in family.star.components]))
    longest = factor * least * np.sqrt(shapes.max(axis=1) / shapes.min(axis=1)).max()
    rim, reduction, low = min(2 * longest, _WIDEST_RIM), 1, options.min_size
    most = options.max_size or math.inf
    while (low or 0) <= most:
        last = max(whole.size) <= _SIDE * reduction
        high = most if last else min(most, factor * least * reduction)
        if (low or 0) <= high:
            sizes = replace(
                options,
                min_size=low and low / reduction,
                max_size=high / reduction if high < math.inf else None,
            )
            for area in whole.grid(_SIDE * reduction):
                around = area + rim * reduction * np.array([-1, -1, 1, 1])
                yield _Task(whole.part(around, reduction), area, sizes)
        if high == most:
            return
        low, reduction = max(high, low or 0), reduction * factor


def _search(job: _Job, task: _Task) -> Result:
    window = task.window
    place = Place(window.bounds[:2], job.whole.size, task.area, window.reduction == 1)
    found, evidence = job.engine.run(
        window, "rgb", job.backbone, task.options, job.keep_evidence, place
    )
    found = found.moved(window.in_file)
    kept = np.flatnonzero(centred_in(found.boxes, task.area))
    return found[kept], evidence and [evidence[i] for i in kept]


def _seen_twice(
    found: Detections, reductions: Array, families: Sequence[Family], options: DetectOptions
) -> Array:
    """Whether each is suppressed by a better one from the image at another scale."""
    twice = np.zeros(len(found), bool)
    for model in (one for family in families for one in family.classes):
        rule, own = model.suppression, found.labels == model.name
        overlap, cover = (
            (rule.overlap, rule.cover) if options.overlap is None else (options.overlap, 1)
        )
        for reduction in np.unique(reductions[own]):
            ours, others = (np.flatnonzero(own & ((reductions == reduction) == s)) for s in (1, 0))
            for limit, within in ((overlap, False), (cover, True)):
                flags = np.full(len(others), within)
                shared, nearest = _core.nearest(found.boxes[ours], found.boxes[others], flags)
                twice[ours] |= (shared > limit) & (np.append(others, 0)[nearest] < ours)
    return twice
