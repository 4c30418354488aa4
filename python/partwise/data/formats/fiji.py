"""Fiji and ImageJ: the Cell Counter's XML, and Results tables."""

import re
from collections.abc import Iterator
from pathlib import Path

from partwise.data.folders import IMAGE_SUFFIXES, is_image
from partwise.data.formats.entry import Entry, Folder, Format, each_file, number, reading
from partwise.data.formats.parsing import read_xml
from partwise.data.formats.shapes import bounds, from_corner
from partwise.data.formats.spreadsheet import IMAGE_TITLES, has_header, read_table
from partwise.errors import PartwiseError

_GEOMETRIES = (("bx", "by", "width", "height"), ("x", "y"), ("xm", "ym"))
_OWN_WORDS = re.compile(r"(?i)^(?:CellCounter|Results)(?:[ _-]+(?:of )?)?|[ _-]*Results$")
_IMAGE_IN_A_LABEL = re.compile(
    rf"(?i).*?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?=:|$)|[^:]*"
)


def _find(folder: Folder) -> list[Path]:
    tables = folder.ending_in(".csv", ".tsv", ".txt", ".xls")
    counters = folder.matching(b"<CellCounter_Marker_File", ".xml")
    return counters + [file for file in tables if has_header(file, _is_results)]


def _is_results(words: list[str]) -> bool:
    """Dots are ImageJ's only if the rows are numbered, in a first column without a title."""
    names_its_image = set(IMAGE_TITLES.split()) & set(words)
    dots = words[:1] == [""] and any(set(own) <= set(words) for own in _GEOMETRIES[1:])
    return set(_GEOMETRIES[0]) <= set(words) or (dots and not names_its_image)


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    return _read_counter(path) if path.suffix.lower() == ".xml" else _read_results(path)


def _read_counter(path: Path) -> Iterator[Entry]:
    root = read_xml(path)
    names = [root.findtext("Image_Properties/Image_Filename", ""), _OWN_WORDS.sub("", path.stem)]
    entry = Entry(path, names)
    for kind in root.iter("Marker_Type"):
        label = kind.findtext("Name", "").strip() or f"Type {kind.findtext('Type', '').strip()}"
        for marker in kind.findall("Marker"):
            place = [number(marker.findtext(tag, ""), f"<{tag}>") for tag in ("MarkerX", "MarkerY")]
            entry.add(bounds(place), label)
    yield entry


def _read_results(path: Path) -> Iterator[Entry]:
    if not (table := read_table(path, _is_results)):
        raise PartwiseError(f"{path}: has neither BX, BY, Width and Height nor X and Y; add them")
    geometry = next(own for own in _GEOMETRIES if set(own) <= set(table.words))
    table.drop_thousands_marks([table.words.index(word) for word in geometry], decimals=3)
    entries, unnamed = dict[str, Entry](), None
    for line, row in table.records():
        label = row.get("label") or row.get("image") or row.get("filename") or ""
        if label in ("Mean", "SD", "Min", "Max"):  # The rows that Summarize adds.
            continue
        # A label is IMAGE:SELECTION:SLICE.
        image = label and _IMAGE_IN_A_LABEL.findall(label)[0]
        image = image or (unnamed := unnamed or _image_beside(path))
        with reading(path, f"line {line}"):
            values = [number(row[word], word.upper()) for word in geometry]
            entry = entries.setdefault(image, Entry(path, [image], calibrated=True))
            kind = f"Counter {row['counter']}" if row.get("counter") else row.get("class")
            entry.add(from_corner(*values) if len(values) == 4 else bounds(values), kind)
    yield from entries.values()


def _image_beside(path: Path) -> str:
    """The one that a table without labels is named after, or the only one."""
    if name := _OWN_WORDS.sub("", path.stem):
        return name
    if len(images := list(filter(is_image, path.parent.glob("[!.]*")))) != 1:
        raise PartwiseError(
            f"{path}: does not say which image it measures; name it after the image, or tick "
            "'Display label' in Set Measurements"
        )
    return images[0].name


FORMAT = Format("fiji", _find, each_file(_read), file_for_each_image=False)
