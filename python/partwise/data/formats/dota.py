"""DOTA: a text file for each image, whose rows are four corners, a class and a difficult flag."""

import re
from collections.abc import Iterator
from pathlib import Path

from partwise.data.formats.entry import Entry, Folder, Format, each_file, number, reading
from partwise.data.formats.parsing import numbered_lines, start_of
from partwise.data.formats.shapes import bounds

_HEADER = re.compile(r"(?:imagesource|gsd|acquisition dates)\W*:|['\"](?:imagesource|gsd)", re.I)
_START = rb"(?i)\A\W*(?:imagesource\W*:|gsd\W*:|(?:-?[\d.,]+[ \t]+){8}[^\s\d.,-])"


def _find(folder: Folder) -> list[Path]:
    """With the empty files beside them, which are images without objects."""
    files = set(folder.matching(_START, ".txt"))
    folders = {file.parent for file in files}
    return [
        file
        for file in folder.ending_in(".txt")
        if file in files or (file.parent in folders and not start_of(file).strip())
    ]


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    entry = Entry(path, [path.stem])
    for index, line in numbered_lines(path):
        if _HEADER.match(line):
            continue
        with reading(path, f"line {index}"):
            corners, words = line.split()[:8], line.split()[8:]
            if not words:
                raise ValueError("it is not four corners and a class")
            flag = int(words.pop()) if len(words) > 1 and words[-1].isdecimal() else 0
            entry.add(bounds(list(map(number, corners))), " ".join(words), {"difficult": flag > 0})
    yield entry


FORMAT = Format("dota", _find, each_file(_read), file_for_each_image=True)
