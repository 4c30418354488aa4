"""PASCAL Annotation 1.00, the text format of INRIA Person and Penn-Fudan."""

import re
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
from partwise.data.formats.parsing import start_of
from partwise.data.formats.voc import from_one_based

_POINT = r"\(([^,()]+),([^,()]+)\)"
_BOX = re.compile(rf'Bounding box for object \d+ "([^"]*)"[^:]*:\s*{_POINT}\s*-\s*{_POINT}')
_POSED_CLASS = re.compile("PAS([a-z]+)[A-Za-z]*")


def _find(folder: Folder) -> list[Path]:
    mark = b"PASCAL Annotation Version 1"
    return [file for file in folder.ending_in(".txt") if mark in start_of(file, 200)]


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    text = path.read_text("latin-1")  # As INRIA's are.
    name = re.search(r'Image filename\s*:\s*"([^"\n]*)"', text)
    size = re.search(r"Image size \(X x Y x C\)\s*:\s*(\d+) x (\d+)", text)
    entry = Entry(path, [name[1] if name else "", path.stem])
    entry.size = recorded_size(size[1], size[2]) if size else entry.size
    for index, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith("Bounding box"):
            with reading(path, f"line {index}"):
                if not (box := _BOX.match(line)):
                    raise ValueError("its box is not (Xmin, Ymin) - (Xmax, Ymax)")
                x1, y1, x2, y2 = map(number, box.groups()[1:])
                # PASpersonWalking and PASpersonStanding are poses of one class.
                posed = _POSED_CLASS.fullmatch(box[1])
                entry.add(from_one_based((x1, y1, x2, y2)), posed[1] if posed else box[1])
    yield entry


FORMAT = Format("pascal-1.00", _find, each_file(_read), file_for_each_image=True)
