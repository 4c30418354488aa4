"""Detections on a picture, readable whether there are two or ten thousand."""

import colorsys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from PIL import ImageDraw, ImageFont
from PIL.Image import Image

from partwise import _core
from partwise._util.arrays import Array
from partwise.data.boxes import centred_in, sides
from partwise.errors import require_choice
from partwise.images.pixels import ImageLike, read_pixels, to_picture

STYLES = ("boxes", "dots", "labels", "parts")
Colour = tuple[int, ...]
_COLOURS = [
    (255, 196, 0),
    (0, 200, 255),
    (90, 230, 90),
    (255, 110, 180),
    (255, 120, 30),
    (180, 140, 255),
    (0, 235, 190),
    (255, 70, 70),
    (70, 120, 255),
    (220, 255, 90),
    (240, 70, 255),
    (255, 255, 255),
]
_DIM = 190
"""An image whose brightest pixels lie below this level is brightened."""
_FEW, _MOST_LABELS = 8, 60
_font = cache(ImageFont.load_default)


def colours_for(count: int) -> list[Colour]:
    """No two are the same. After the first twelve, the hues go round by the golden angle."""
    colours: dict[Colour, None] = dict.fromkeys(_COLOURS)
    number = 0
    while len(colours) < count:
        number += 1
        shade = (
            number * 0.618034 % 1,
            0.35 + 0.65 * (number * 0.414214 % 1),
            0.7 + 0.3 * (number * 0.732051 % 1),
        )
        colours[tuple(round(255 * value) for value in colorsys.hsv_to_rgb(*shade))] = None
    return list(colours)[:count]


def draw(
    image: ImageLike,
    marks: tuple[Array, Array, Array, Array],
    names: Sequence[str],
    style: str | None,
) -> Image:
    """`marks` are the boxes, best first, their indices into `names`, their scores and parts."""
    if style is not None:
        require_choice("style", style, STYLES)
    (boxes, labels, scores, parts), picture = marks, brightened(image)
    if not len(boxes):
        return picture
    canvas, colours = ImageDraw.Draw(picture, "RGBA"), colours_for(len(names))
    unit, typical = max(picture.size) / 800, np.median(sides(boxes).min(axis=1))
    line, font = max(1, round(min(1.5 * unit, typical / 25))), _font(max(11, round(12 * unit)))
    for index in reversed(range(len(boxes))):
        box, colour = boxes[index], colours[labels[index]]
        if style == "dots":
            radius = max(min(4 * unit, typical / 6), 1.5)
            canvas.circle(
                ((box[:2] + box[2:]) / 2).tolist(),
                radius,
                colour,
                "black" if radius > 2.5 else None,
            )
            continue
        for part in parts[index] if style == "parts" else ():
            canvas.rectangle(part.tolist(), outline=(*colour, 130), width=max(1, line // 2))
        canvas.rectangle(box.tolist(), outline=colour, width=line)
    counts = np.bincount(labels)
    rows = [
        (f"{counts[i]}  {names[i]}", colours[i])
        for i in np.argsort(-counts, kind="stable").tolist()
        if counts[i]
    ]
    _legend(canvas, rows, boxes, font)  # First, so that it hides no label.
    if style in ("labels", "parts") or (style is None and len(boxes) <= _MOST_LABELS):
        texts = [f"{names[label]} {score:.2f}" for label, score in zip(labels, scores, strict=True)]
        _label(canvas, boxes, texts, [colours[label] for label in labels], font, style is not None)
    return picture


def brightened(image: ImageLike) -> Image:
    pixels = read_pixels(image)
    step = 1 + int(np.sqrt(pixels.size) / 400)
    darkest, brightest = np.quantile(pixels[::step, ::step], [0.001, 0.998]).tolist()
    if brightest >= _DIM or brightest == darkest:
        return to_picture(pixels if pixels.dtype == np.uint8 else image)
    # No further than to where an empty image would show its noise.
    gain = min(235 / (brightest - darkest), 12 if pixels.dtype == np.uint8 else 60)
    levels = (pixels - np.float32(darkest)) * np.float32(gain)
    return to_picture(levels.clip(0, 255, out=levels).astype(np.uint8))


def _label(
    canvas: Any, boxes: Array, texts: list[str], colours: list[Colour], font: Any, always: bool
) -> None:
    """Unless `always`, a label hides little of any box, and in a crowd is no wider than its own."""
    height, placed = font.size + 3, np.zeros((0, 4))
    for index in reversed(range(len(boxes))) if always else range(len(boxes)):
        (x1, y1, x2, _), width = boxes[index], font.getlength(texts[index]) + 4
        x, y = max(min(x1, canvas.im.size[0] - width), 0), max(y1 - height, 0)
        banner = np.array([[x, y, x + width, y + height]])
        if not always:
            hidden = _core.nearest(np.delete(boxes, index, 0), banner, np.ones(1, bool))[0]
            crossed = _core.nearest(banner, placed)[0][0] > 0
            wide = width > 1.15 * (x2 - x1) and len(boxes) > _FEW
            if wide or crossed or hidden.max(initial=0) > 0.2:
                continue
            placed = np.vstack([placed, banner])
        canvas.rectangle(banner[0].tolist(), fill=colours[index])
        canvas.text((x + 2, y), _one_line(texts[index]), "black", font)


def _legend(canvas: Any, rows: list[tuple[str, Colour]], boxes: Array, font: Any) -> None:
    """In the corner with the fewest objects. A picture too small for it goes without."""
    size, height = np.array(canvas.im.size), font.size + 4
    if len(rows) > (most := max(int(0.6 * size[1] / height), 2)):
        rows = [*rows[: most - 1], (f"and {len(rows) - most + 1} more classes", (0, 0, 0, 0))]
    extent = np.array(
        [max(font.getlength(text) for text, _ in rows) + height + 8, len(rows) * height + 6]
    )
    if extent.prod() > 0.2 * size.prod():
        return
    places = [
        np.r_[own, own + extent] for own in (size - extent) * [[0, 0], [1, 0], [0, 1], [1, 1]]
    ]
    tops = np.column_stack([boxes[:, :2], boxes[:, 2], boxes[:, 1]])  # Where the labels are.
    place = min(
        places,
        key=lambda own: centred_in(
            np.vstack([boxes, tops]), own + np.array([-1, -1, 1, 1]) * height
        ).sum(),
    )
    canvas.rectangle(place.tolist(), fill=(0, 0, 0, 170))
    for number, (text, colour) in enumerate(rows):
        x, y = place[0] + 4, place[1] + 3 + number * height
        canvas.rectangle((x, y + 3, x + height - 6, y + height - 3), fill=colour)
        canvas.text((x + height, y), _one_line(text), "white", font)


def _one_line(text: str) -> str:
    return " ".join(text.split())
