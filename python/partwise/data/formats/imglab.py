"""The XML of dlib's imglab."""

from collections.abc import Iterator
from pathlib import Path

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


def _find(folder: Folder) -> list[Path]:
    return [file for file in folder.ending_in(".xml") if b"<dataset" in start_of(file)]


def _read(path: Path) -> Iterator[Entry]:
    for image in read_xml(path).findall("images/image"):
        size = recorded_size(image.get("width"), image.get("height"))
        entry = Entry(path, [image.attrib["file"]], size)
        with reading(path, f"image {entry.names[0]}"):
            for box in image.findall("box"):
                x, y, width, height = (
                    number(box.attrib[name], name) for name in ("left", "top", "width", "height")
                )
                ignored = is_set(box.get("ignore")) or is_set(box.get("difficult"))
                entry.add((x, y, x + width, y + height), box.findtext("label"), difficult=ignored)
        yield entry


FORMAT = Format("imglab", _find, each_file(_read), file_for_each_image=False)
