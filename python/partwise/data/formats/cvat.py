"""CVAT's XML, for images and for the frames of a video."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from partwise.data.formats.entry import (
    Entry,
    Folder,
    Format,
    each_file,
    is_set,
    number,
    reading,
    recorded_size,
)
from partwise.data.formats.parsing import read_xml
from partwise.data.formats.shapes import Corners, bounds, ellipse, from_corner, rotated_box


def _find(folder: Folder) -> list[Path]:
    return folder.matching(rb"<annotations\b", ".xml")


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    root = read_xml(path)
    subset = root.findtext("meta/task/subset") or root.findtext("meta/job/subset")
    for image in root.findall("image"):
        size = recorded_size(image.get("width"), image.get("height"))
        entry = Entry(path, [image.attrib["name"]], size, splits=[image.get("subset", subset)])
        with reading(path, f"image {entry.names[0]}"):
            for shape in image:
                _add(entry, shape, shape)
        yield entry
    frames: dict[tuple[str | None, str | None, int], Entry] = {}
    for track in root.findall("track"):
        for shape in (shape for shape in track if not is_set(shape.get("outside"))):
            key = track.get("subset", subset), track.get("task_id"), int(shape.attrib["frame"])
            _add(frames.setdefault(key, Entry(path, [], splits=key[:1])), shape, track)
    # Where tasks of one subset have the same frame, CVAT numbers the files after the first.
    seen = Counter[tuple[str | None, int]]()
    for (own, _task, frame), entry in frames.items():
        entry.names = [f"frame_{frame:06}" + (f"_{seen[own, frame]}" if seen[own, frame] else "")]
        seen[own, frame] += 1
        yield entry


def _add(entry: Entry, shape: Element, owner: Element) -> None:
    attributes = {one.get("name", ""): one.text for one in shape.findall("attribute")}
    group = owner.get("group_id", "0")
    for corners in _boxes(shape):
        grouped = group != "0" and shape.tag != "points"
        entry.add(corners, owner.get("label"), attributes, group if grouped else None)


def _boxes(shape: Element) -> list[Corners]:
    def values(*names: str) -> list[float]:
        return [number(shape.attrib[name], name) for name in names]

    degrees = number(shape.get("rotation", 0), "rotation")
    match shape.tag:
        case "tag":
            return []
        case "box":
            x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
            return [rotated_box((x1, y1, x2, y2), degrees)]
        case "ellipse":
            return [ellipse(*[*values("cx", "cy", "rx", "ry"), degrees])]
        case "mask":
            return [from_corner(*values("left", "top", "width", "height"))]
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
