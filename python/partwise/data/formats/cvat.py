"""CVAT's XML, for images and for the frames of a video."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from partwise.data.formats.entry import (
    Corners,
    Entry,
    Folder,
    Format,
    around,
    bounds,
    each_file,
    is_set,
    number,
    reading,
    recorded_size,
)
from partwise.data.formats.parsing import read_xml, start_of


def _find(folder: Folder) -> list[Path]:
    return [file for file in folder.ending_in(".xml") if b"<annotations" in start_of(file)]


def _read(path: Path) -> Iterator[Entry]:
    root = read_xml(path)
    for image in root.findall("image"):
        size = recorded_size(image.get("width"), image.get("height"))
        entry = Entry(path, [image.attrib["name"]], size, split=image.get("subset"))
        with reading(path, f"image {entry.names[0]}"):
            for shape in image:
                for corners in _boxes(shape):
                    entry.add(corners, shape.get("label"))
        yield entry
    frames: dict[int, Entry] = {}
    for track in root.findall("track"):
        for shape in (shape for shape in track if not is_set(shape.get("outside"))):
            frame = int(shape.attrib["frame"])
            entry = frames.setdefault(frame, Entry(path, [f"frame_{frame:06}"]))
            for corners in _boxes(shape):
                entry.add(corners, track.get("label"))
    yield from frames.values()


def _boxes(shape: Element) -> list[Corners]:
    def values(*names: str) -> list[float]:
        return [number(shape.attrib[name], name) for name in names]

    angle = math.radians(number(shape.get("rotation", 0), "rotation"))
    cosine, sine = abs(math.cos(angle)), abs(math.sin(angle))
    match shape.tag:
        case "tag":
            return []
        case "box":
            x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
            x, y = abs(x2 - x1) / 2, abs(y2 - y1) / 2
            turned = around(
                (x1 + x2) / 2, (y1 + y2) / 2, x * cosine + y * sine, x * sine + y * cosine
            )
            return [turned if angle else (x1, y1, x2, y2)]
        case "ellipse":
            cx, cy, x, y = values("cx", "cy", "rx", "ry")
            return [
                around(cx, cy, math.hypot(x * cosine, y * sine), math.hypot(x * sine, y * cosine))
            ]
        case "mask":
            left, top, width, height = values("left", "top", "width", "height")
            return [(left, top, left + width, top + height)]
        case "cuboid":
            corners = [f"{c}{face}" for c in ("tl", "bl", "tr", "br") for face in "12"]
            return [bounds(values(*(axis + corner for corner in corners for axis in "xy")))]
        case "skeleton":
            joints = [joint for joint in shape if not is_set(joint.get("outside"))]
            points = [value for joint in joints for value in _points(joint)]
            return [bounds(points)] if points else []
        case "points":
            dots = _points(shape)
            return [bounds(dots[i : i + 2]) for i in range(0, len(dots), 2)]
    return [bounds(_points(shape))]


def _points(shape: Element) -> list[float]:
    return [
        number(value) for value in shape.get("points", "").replace(";", ",").split(",") if value
    ]


FORMAT = Format("cvat", _find, each_file(_read), file_for_each_image=False)
