"""The labelled pieces of a huge image, which stand in for it in training and evaluation.

Nobody labels all of an orthophoto. So only the squares that hold labels count, and, unless finished
rectangles say otherwise, only as far as the labels reach.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from partwise._util.arrays import Array
from partwise.data.boxes import areas, centred_in, clipped, sides
from partwise.data.sample import Sample
from partwise.images.decoding import as_huge
from partwise.images.windows import Window

_SIDE = 2048
_RIM = 128
_WIDEST_RIM = 2048


def pieces_of(sample: Sample) -> Iterator[Sample]:
    """Any other image is its own piece."""
    if not (whole := as_huge(sample.image)):
        yield sample
        return
    # In steps, so that the pieces stay the same as labels are added.
    longest = sides(sample.boxes).max(initial=0)
    rim = min(2 ** math.ceil(math.log2(max(longest, _RIM))), _WIDEST_RIM)
    finished = sample.finished
    if finished is None and len(sample.boxes):
        finished = np.r_[sample.boxes[:, :2].min(axis=0), sample.boxes[:, 2:].max(axis=0)][None]
    drawn = np.zeros((0, 4)) if sample.finished is None else sample.finished
    marks = np.vstack([sample.boxes, sample.rejected, drawn])
    for area in whole.grid(max(_SIDE, 4 * rim)):
        if centred_in(marks, area).any():
            window = whole.part(area + rim * np.array([-1, -1, 1, 1]))
            done = np.clip(
                drawn if finished is None else finished, np.tile(area[:2], 2), np.tile(area[2:], 2)
            )
            yield _piece(replace(sample, finished=done[areas(done) > 0]), window, area)


def _piece(sample: Sample, window: Window, area: Array) -> Sample:
    """Objects in the rim belong to a neighbour, and are ignored as a crowd is."""
    assert sample.finished is not None
    boxes = window.from_file(sample.boxes)
    own = centred_in(sample.boxes, area)
    seen = own | (areas(clipped(boxes, window.size)) > 0)
    return replace(
        sample,
        image=window,
        boxes=boxes[seen],
        labels=sample.labels[seen],
        crowd=(sample.crowd | ~own)[seen],
        difficult=sample.difficult[seen],
        finished=window.from_file(sample.finished),
        rejected=window.from_file(sample.rejected[centred_in(sample.rejected, area)]),
    )
