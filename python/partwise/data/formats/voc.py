"""Pascal VOC: one XML file for each image."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from partwise.data.formats.entry import (
    Corners,
    Entry,
    Folder,
    Format,
    bounds,
    each_file,
    is_set,
    number,
    reading,
    recorded_size,
)
from partwise.data.formats.parsing import read_xml, start_of


def _find(folder: Folder) -> list[Path]:
    """With empty files, so that one which was cut short is reported."""
    starts = {file: start_of(file) for file in folder.ending_in(".xml")}
    files = {file for file, start in starts.items() if re.search(rb"<annotation\b", start)}
    folders = {file.parent for file in files}
    return [f for f, start in starts.items() if f in files or (f.parent in folders and not start)]


def _read(path: Path) -> Iterator[Entry]:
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
                entry.add(
                    _corners(one), one.findtext("name"), False, is_set(one.findtext("difficult"))
                )
    yield entry


def _corners(one: Element) -> Corners:
    if one.find("bndbox") is None and (points := one.findall("polygon/pt")):
        return bounds([number(point.findtext(axis, "")) for point in points for axis in "xy"])
    x1, y1, x2, y2 = (
        number(one.findtext(f"bndbox/{tag}", ""), f"<{tag}>")
        for tag in ("xmin", "ymin", "xmax", "ymax")
    )
    return from_one_based((x1, y1, x2, y2))


def from_one_based(corners: Corners) -> Corners:
    """Pascal counts pixels from 1 and includes the last."""

    def edges(first: float, last: float) -> tuple[float, float]:
        return (first - 1, last) if first - 1 <= last else (first, last - 1)

    (x1, x2), (y1, y2) = edges(*corners[::2]), edges(*corners[1::2])
    return x1, y1, x2, y2


FORMAT = Format("voc", _find, each_file(_read), file_for_each_image=True)
