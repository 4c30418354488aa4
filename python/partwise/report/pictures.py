"""Small pictures: of a filter's weights, and of a place in an image."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from partwise._util.arrays import Array
from partwise.data.boxes import window_around
from partwise.detection.drawing import brightened
from partwise.images.decoding import as_huge
from partwise.images.pixels import PLAIN, ImageLike, ReadOptions, to_picture
from partwise.report.review import Case, WholeImage

_GLYPH = 24
_TRUTH, _FOUND, _PART = (60, 230, 120), (255, 196, 0), (0, 200, 255)
_WRONG = (255, 60, 60)


def hog_picture(weights: Array) -> Array:
    """In each cell, a stroke along each edge that the filter likes, as bright as it likes it."""
    y, x = np.indices((_GLYPH, _GLYPH)) - (_GLYPH - 1) / 2
    angles = np.radians(20 * np.arange(9))[:, None, None]
    strokes = np.clip(1.4 - np.abs(x * np.cos(angles) + y * np.sin(angles)), 0, 1)
    strokes *= np.hypot(x, y) < _GLYPH / 2
    rows, columns = weights.shape[:2]
    liking = np.maximum(weights[..., :27], 0).reshape(rows, columns, 3, 9).sum(axis=2)
    cells = (liking[..., None, None] * strokes).max(axis=2)
    return cells.swapaxes(1, 2).reshape(rows * _GLYPH, columns * _GLYPH)


def crop_of_case(case: Case, side: int = 320) -> Image.Image:
    """The labelled box in green, the detection in yellow, and its parts in blue."""
    found = case.found
    outlines = [(box, _PART, 1) for parts in found.parts for box in parts]
    outlines += [(box, _TRUTH, 2) for box in case.truth] + [(b, _FOUND, 3) for b in found.boxes]
    shown = np.vstack([found.boxes, case.truth])
    around = np.hstack([shown[:, :2].min(axis=0), shown[:, 2:].max(axis=0)])
    return crop(case.image, around, side, found.reading, outlines)


def crop_of_box(image: ImageLike, box: Array, reading: ReadOptions) -> Image.Image:
    return crop(image, box, 200, reading, [(box, _FOUND, 2)])


def whole_picture(whole: WholeImage, side: int = 720) -> Image.Image:
    """Hits in thin yellow, false alarms in red, and misses in green."""
    picture = brightened(whole.found.reading.of(whole.image))
    scale = side / max(picture.size)
    picture = picture.resize(tuple(max(round(scale * own), 1) for own in picture.size))  # type: ignore[arg-type]
    canvas, boxes = ImageDraw.Draw(picture), whole.found.boxes
    for own, colour, width in (
        (boxes[whole.hits], _FOUND, 1),
        (whole.missed, _TRUTH, 2),
        (boxes[~whole.hits], _WRONG, 2),
    ):
        for box in own * scale:
            canvas.rectangle(box.tolist(), outline=colour, width=width)
    return picture


def crop(
    image: ImageLike,
    box: Array,
    side: int,
    reading: ReadOptions = PLAIN,
    outlines: Sequence[tuple[Array, tuple[int, ...], int]] = (),
) -> Image.Image:
    """A square around `box`."""
    if whole := as_huge(image):
        image = window = whole.part(window_around(box, 16, 1.2, whole.size)).reduced_to(4 * side)
        box, outlines = window.from_file(box), [(window.from_file(b), c, w) for b, c, w in outlines]
    centre, reach = (box[:2] + box[2:]) / 2, max(0.58 * (box[2:] - box[:2]).max(), 8)
    corner, scale = np.tile(centre - reach, 2), side / (2 * reach)
    picture = to_picture(reading.of(image))
    factor = max(1, int(1 / scale))
    picture = picture.reduce(factor).transform(
        (side, side),
        Image.Transform.EXTENT,
        ((corner + np.array([0, 0, 2, 2]) * reach) / factor).tolist(),
        Image.Resampling.BICUBIC,
        fillcolor=(38, 40, 46),
    )
    canvas = ImageDraw.Draw(picture, "RGBA")
    for outline, colour, width in outlines:
        canvas.rectangle(((outline - corner) * scale).tolist(), outline=colour, width=width)
    return picture


def thumbnail(image: ImageLike, side: int, reading: ReadOptions = PLAIN) -> Image.Image:
    picture = to_picture(reading.of(image))
    picture.thumbnail((side, side))
    return picture


def data_uri(picture: object) -> str:
    """Of a PIL image or a Matplotlib figure."""
    content = io.BytesIO()
    if isinstance(picture, Image.Image):
        picture.save(content, "JPEG", quality=82)
    else:
        picture.savefig(content, format="png", dpi=130)  # type: ignore[attr-defined]
    kind = "jpeg" if isinstance(picture, Image.Image) else "png"
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
