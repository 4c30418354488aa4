"""The XML of dlib's imglab."""

from collections.abc import Iterator
from pathlib import Path

from partwise.data.formats.entry import (
    Entry,
    Folder,
    Format,
    each_file,
    number,
    reading,
    recorded_size,
)
from partwise.data.formats.parsing import read_xml
from partwise.data.formats.shapes import from_corner


def _find(folder: Folder) -> list[Path]:
    return folder.matching(rb"<dataset\b", ".xml")


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    for image in read_xml(path).findall("images/image"):
        size = recorded_size(image.get("width"), image.get("height"))
        entry = Entry(path, [image.attrib["file"]], size)
        with reading(path, f"image {entry.names[0]}"):
            for box in image.findall("box"):
                sides = (number(box.attrib[key], key) for key in ("left", "top", "width", "height"))
                entry.add(from_corner(*sides), box.findtext("label"), box.attrib)
        yield entry


FORMAT = Format("imglab", _find, each_file(_read), file_for_each_image=False)
