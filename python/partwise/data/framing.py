"""Putting boxes on the upright image, whichever form of it they were drawn on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from partwise._util.arrays import Array
from partwise.data.doubts import Doubt
from partwise.data.formats.entry import Entry
from partwise.errors import PartwiseError
from partwise.images.raster import Header

FRAMES = ("upright", "stored", "recorded")
_OTHERWISE = "--boxes-on {} decides otherwise"


def usual_frame(entries: Sequence[Entry], headers: Sequence[Header]) -> str | None:
    """How the tool treats EXIF, from the photos whose recorded size tells."""
    votes = Counter(map(_told_by_size, entries, headers, strict=True))
    del votes[None]
    return votes.most_common(1)[0][0] if len(votes) == 1 else None


def place_boxes(
    entry: Entry, header: Header, frame: str | None, usual: str | None, doubts: list[Doubt]
) -> Array:
    """Its objects, rejected boxes and finished rectangles. `frame` is the user's choice, if any."""
    written = [*(one.corners for one in entry.objects), *entry.rejected, *(entry.finished or ())]
    boxes = np.array(written, float).reshape(-1, 4)

    def doubt(what: str) -> None:
        if len(boxes) and frame is None:
            doubts.append(Doubt(str(entry.file), what))

    stored = frame == "stored"
    if frame in (None, "recorded") and header.orientation != 1:
        told = _told_by_size(entry, header) or _told_by_boxes(entry, boxes, header) or usual
        stored = told == "stored"
        if told is None:
            doubt(
                "the photo has an EXIF rotation, and the boxes are taken to be drawn on it as it "
                f"is shown; {_OTHERWISE.format('stored')}"
            )
    size = header.stored_size if stored else header.upright_size
    if entry.calibrated:
        boxes = _from_units(entry, boxes, header, doubts)
    elif entry.relative:
        boxes = (boxes * np.tile(size, 2)).round(2)
    elif entry.size[0] and entry.size != size:
        if frame == "recorded" or (frame is None and _was_resized(boxes, entry.size, size)):
            boxes = boxes * np.tile(np.divide(size, entry.size), 2)
            doubt(
                "the image has not the size that was recorded, so the boxes are scaled with it; "
                + _OTHERWISE.format("upright")
            )
        else:
            doubt(
                "the image has not the size that was recorded, but the boxes are taken as written; "
                + _OTHERWISE.format("recorded")
            )
    return header.upright_boxes(boxes) if stored else boxes


def _from_units(entry: Entry, boxes: Array, header: Header, doubts: list[Doubt]) -> Array:
    """ImageJ measures in the image's own scale, if it has one. Bounds in pixels are whole."""
    in_pixels = (boxes % 1 == 0).all()
    scaled = (boxes * np.tile(header.resolution or (1, 1), 2)).round(1)
    coarse = max(header.resolution or (1,)) < 1 and (scaled % 1 == 0).all()
    if header.resolution and _fit(scaled, header.stored_size) and (coarse or not in_pixels):
        what = "its measurements are converted to pixels, by the scale in the image's file"
        doubts.append(Doubt(str(entry.file), what))
        return scaled
    if not in_pixels and (boxes[:, 2:] > boxes[:, :2]).any():
        raise PartwiseError(
            f"{entry.file}: its measurements are not in pixels, and the image's file has no scale "
            "that fits them; remove the scale in Set Scale, and measure again"
        )
    return boxes


def _told_by_size(entry: Entry, header: Header) -> str | None:
    width, height = header.stored_size
    if not header.steps[0] or width == height or entry.size[0] == entry.size[1]:
        return None
    return "stored" if (entry.size[0] > entry.size[1]) == (width > height) else "upright"


def _told_by_boxes(entry: Entry, boxes: Array, header: Header) -> str | None:
    stored, upright = _fit(boxes, header.stored_size), _fit(boxes, header.upright_size)
    return None if entry.relative or stored == upright else "stored" if stored else "upright"


def _fit(boxes: Array, size: tuple[float, float]) -> bool:
    return bool((boxes <= np.tile(size, 2) * 1.05 + 2).all())


def _was_resized(boxes: Array, recorded: tuple[float, float], actual: tuple[int, int]) -> bool:
    """Or else the recorded size is simply wrong."""
    if not _fit(boxes, recorded) or recorded == actual[::-1]:
        return False
    factors = np.divide(actual, recorded)
    in_proportion = abs(factors[0] / factors[1] - 1) < 0.02
    return in_proportion or not _fit(boxes, actual)
