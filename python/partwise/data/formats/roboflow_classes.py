"""Roboflow's _classes.csv: a row for each image, with a 1 in the column of its class."""

from collections.abc import Iterator
from pathlib import Path

from partwise.data.formats.entry import Entry, Folder, Format, each_file, number, reading
from partwise.data.formats.spreadsheet import has_header, read_table
from partwise.errors import PartwiseError, listing


def _find(folder: Folder) -> list[Path]:
    files = [file for file in folder.ending_in(".csv") if file.stem.lower() == "_classes"]
    return [file for file in files if has_header(file, _is_header)]


def _is_header(words: list[str]) -> bool:
    return len(words) > 1 and "filename" in words


def _read(path: Path, folder: Folder) -> Iterator[Entry]:
    if not (table := read_table(path, _is_header)):
        raise PartwiseError(f"{path}: has no header of 'filename' and the classes; add it")
    images = table.words.index("filename")
    for line, cells in table.rows:
        image, marks = cells[images], {}
        for name, cell in zip(table.titles, cells, strict=False):
            if name not in (table.titles[images], "Unlabeled") and cell:
                with reading(path, f"line {line}"):
                    marks[name] = number(cell, name)
                    if marks[name] not in (0, 1):
                        raise ValueError(f"{name} is {cell}, not 0 or 1")
        classes = [name for name, mark in marks.items() if mark]
        if len(classes) > 1:
            raise PartwiseError(
                f"{path}, line {line}: {image} has the classes {listing(classes)}, but a "
                "classifier learns one for each image; keep one"
            )
        if classes:
            yield Entry(path, [image], tag=classes[0])
        else:
            folder.doubt(path.parent / image, "has no class, so it is left out")


FORMAT = Format("roboflow-classes", _find, each_file(_read), file_for_each_image=False)
