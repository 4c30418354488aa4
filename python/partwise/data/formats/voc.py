"""Pascal VOC, and the XML of roLabelImg and of MIT's LabelMe: one file for each image."""

import math
import re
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
from partwise.data.formats.parsing import read_xml, start_of
from partwise.data.formats.shapes import Corners, around, bounds, rotated_box


def _find(folder: Folder) -> list[Path]:
    """With empty files, so that one which was cut short is reported."""
    starts = {file: start_of(file) for file in folder.ending_in(".xml")}
    files = {file for file, start in starts.items() if re.search(rb"<annotation\b", start)}
    folders = {file.parent for file in files}
    return [f for f, start in starts.items() if f in files or (f.parent in folders and not start)]


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    root = read_xml(path)
    # Files are renamed in pairs more often than <filename> is kept up to date.
    entry = Entry(
        path,
        [path.stem, root.findtext("filename", ""), root.findtext("path", "")],
        recorded_size(root.findtext("size/width"), root.findtext("size/height")),
    )
    for index, one in enumerate(root.findall("object"), 1):
        with reading(path, f"object {index}"):
            if not is_set(one.findtext("deleted")):
                attributes = _attributes(one)
                degrees = number(attributes.get("rotation") or 0, "rotation")
                entry.add(rotated_box(_corners(one), degrees), one.findtext("name"), attributes)
    yield entry


def _attributes(one: Element) -> dict[str, str]:
    """CVAT writes its own as elements in VOC, and as 'name=value, ...' in LabelMe's XML."""
    listed = (pair.partition("=") for pair in one.findtext("attributes", "").split(","))
    nested = one.findall("attributes/attribute")
    return (
        {tag: one.findtext(tag, "") for tag in ("difficult", "iscrowd")}
        | {name.strip(): value if equals else "true" for name, equals, value in listed}
        | {own.findtext("name", "").strip(): own.findtext("value", "") for own in nested}
    )


def _corners(one: Element) -> Corners:
    def values(parent: str, *tags: str) -> list[float]:
        return [number(one.findtext(f"{parent}/{tag}", ""), f"<{tag}>") for tag in tags]

    if one.find("robndbox") is not None:
        x, y, width, height, angle = values("robndbox", "cx", "cy", "w", "h", "angle")
        box = rotated_box(around(x, y, width / 2, height / 2), math.degrees(angle))
        return bounds([round(edge, 2) for edge in box])  # Its angles have six decimals.
    if one.find("bndbox") is None and (points := one.findall("polygon/pt")):
        return bounds([number(point.findtext(axis, "")) for point in points for axis in "xy"])
    if one.find("bndbox") is None and one.find("segm/box") is not None:
        return bounds(values("segm/box", "xmin", "ymin", "xmax", "ymax"))
    x1, y1, x2, y2 = values("bndbox", "xmin", "ymin", "xmax", "ymax")
    return from_one_based((x1, y1, x2, y2))


def from_one_based(corners: Corners) -> Corners:
    """Pascal counts pixels from 1 and includes the last."""

    def edges(first: float, last: float) -> tuple[float, float]:
        return (first - 1, last) if first - 1 <= last else (first, last - 1)

    (x1, x2), (y1, y2) = edges(*corners[::2]), edges(*corners[1::2])
    return x1, y1, x2, y2


FORMAT = Format("voc", _find, each_file(_read), file_for_each_image=True)
