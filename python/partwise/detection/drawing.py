"""Detections on a picture."""

import zlib

from PIL import ImageDraw, ImageFont
from PIL.Image import Image

from partwise._util.arrays import Array
from partwise.images.pixels import ImageLike, to_picture

_COLOURS = [
    (255, 196, 0),
    (0, 200, 255),
    (90, 230, 90),
    (255, 110, 180),
    (255, 130, 40),
    (190, 150, 255),
    (0, 235, 190),
]


def draw(
    image: ImageLike, boxes: Array, labels: Array, scores: Array, parts: Array | None
) -> Image:
    picture = to_picture(image)
    canvas = ImageDraw.Draw(picture, "RGBA")
    line = max(2, round(max(picture.size) / 400))
    font = ImageFont.load_default(max(11, 6 * line))
    for index in reversed(range(len(boxes))):
        label, box = str(labels[index]), boxes[index].tolist()
        colour = _COLOURS[zlib.crc32(label.encode(errors="replace")) % len(_COLOURS)]
        for part in [] if parts is None else parts[index]:
            canvas.rectangle(part.tolist(), outline=(*colour, 130), width=max(1, line // 2))
        canvas.rectangle(box, outline=colour, width=line)
        text = f"{label} {scores[index]:.2f}"
        _, _, width, height = canvas.textbbox((0, 0), text, font)
        x, y = max(min(box[0], picture.width - width - 4), 0), max(box[1] - height - 2, 0)
        canvas.rectangle((x, y, x + width + 4, y + height + 2), fill=colour)
        canvas.text((x + 2, y), text, "black", font)
    return picture
