"""CSV by the names of its columns: TensorFlow's, Open Images', and those that people type."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from partwise.data.doubts import Doubt
from partwise.data.formats.entry import (
    Corners,
    Entry,
    Folder,
    Format,
    around,
    is_set,
    number,
    reading,
    recorded_size,
)
from partwise.data.formats.parsing import read_text, start_of
from partwise.errors import PartwiseError, listing

_SPELLINGS = {
    "image": "filename file imagepath filepath imagename imagefile image imageid path img photo",
    "label": "class label labelname classname category categoryname classid categoryid",
    "x1": "xmin x1 left xtl minx",
    "y1": "ymin y1 top ytl miny",
    "x2": "xmax x2 right xbr maxx",
    "y2": "ymax y2 bottom ybr maxy",
    "x": "x bboxx boxx",
    "y": "y bboxy boxy",
    "cx": "cx xc xcenter centerx xcentre centrex",
    "cy": "cy yc ycenter centery ycentre centrey",
    "w": "bboxwidth boxwidth bboxw w width",
    "h": "bboxheight boxheight bboxh h height",
    "width": "imagewidth imgwidth width",
    "height": "imageheight imgheight height",
    "crowd": "isgroupof iscrowd crowd",
    "difficult": "difficult ignore",
    "split": "split set subset",
}
_GEOMETRIES = [
    ("x1", "y1", "x2", "y2"),
    ("x1", "y1", "w", "h"),
    ("cx", "cy", "w", "h"),
    ("x", "y", "w", "h"),
    ("cx", "cy"),
    ("x", "y"),
]
_TITLE_ROWS = 20
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_BOTH_MARKS = re.compile(r"-?\d{1,3}([.,])\d{3}(?!\1)[.,]\d+")
_FORMULA_STARTS = "=+-@\t\r"


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    titles: list[str]
    columns: dict[str, int]
    geometry: tuple[str, ...]


def as_text_cell(text: str) -> str:
    """So that a spreadsheet does not run it as a formula. Reading takes the mark off again."""
    return f"'{text}" if text.lstrip("' ")[:1] in tuple(_FORMULA_STARTS) else text


def _plain(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and as_text_cell(cell[1:]) == cell else cell


def _header_in(text: str) -> _Header | None:
    for line, content in enumerate(islice(io.StringIO(text, newline=None), _TITLE_ROWS)):
        for separator in ",;\t|":
            titles = next(
                csv.reader([content[:4096]], delimiter=separator, skipinitialspace=True), []
            )
            words = [re.sub(r"\(.*|[^a-z0-9]", "", title.lower()) for title in titles]
            columns = {}
            for role, spellings in _SPELLINGS.items():
                if known := [word for word in spellings.split() if word in words]:
                    columns[role] = words.index(known[0])
            for geometry in _GEOMETRIES:
                if {"image", *geometry} <= columns.keys():
                    return _Header(line, separator, titles, columns, geometry)
    return None


def _find(folder: Folder) -> list[Path]:
    files = folder.ending_in(".csv", ".tsv")
    return [file for file in files if _header_in(start_of(file).decode("latin-1"))]


def _read(files: list[Path], folder: Folder) -> Iterator[Entry]:
    # Open Images' labels are codes, which a file of their own explains.
    legends = [file for file in folder.ending_in(".csv") if "class-descriptions" in file.name]
    names = {row[0]: row[-1] for file in legends for _, row in _rows(file, read_text(file), ",", 0)}
    for file in files:
        yield from _read_table(file, names, folder.doubts)


def _rows(path: Path, text: str, separator: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text), skip, None)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            if any(cells := [cell.strip() for cell in row]):
                yield skip + rows.line_num, cells
    except csv.Error as error:
        raise PartwiseError(f"{path}, line {skip + rows.line_num}: {error}; correct it") from None


def _read_table(path: Path, names: dict[str, str], doubts: list[Doubt]) -> Iterator[Entry]:
    text = read_text(path)
    if not (header := _header_in(text)):
        raise PartwiseError(
            f"{path}: has no header that names an image and a box; "
            "name its columns filename, class, xmin, ymin, xmax and ymax"
        )
    titles, columns, geometry = header.titles, header.columns, header.geometry
    repeated_header = [title.strip() for title in titles]
    rows = [
        (line, cells)
        for line, cells in _rows(path, text, header.separator, header.line + 1)
        if cells != repeated_header and not (cells[0][:1] == "#" and not any(cells[1:]))
    ]
    for line, cells in rows:
        if any(cells[len(titles) :]):
            raise PartwiseError(
                f"{path}, line {line}: has more cells than the header's {len(titles)}; "
                f"put quotes around those that hold a {header.separator!r}"
            )
        cells += [""] * (len(titles) - len(cells))
    columns = _with_label_column(path, header, [cells for _, cells in rows])
    if "w" in geometry and columns["w"] == columns.get("width"):
        columns = {role: i for role, i in columns.items() if role not in ("width", "height")}
    _drop_thousands_marks(path, rows, [columns[role] for role in geometry])
    if geometry == ("x", "y", "w", "h"):
        what = "x and y are read as a box's top-left corner; for its centre, name them cx and cy"
        doubts.append(Doubt(str(path), what))
    entries: dict[str, Entry] = {}
    for line, cells in rows:
        row = {role: _plain(cells[index]) for role, index in columns.items()}
        with reading(path, f"line {line}"):
            if not row["image"]:
                raise ValueError("it names no image")
            if row["image"] not in entries:
                size = recorded_size(row.get("width"), row.get("height"))
                entries[row["image"]] = Entry(path, [row["image"]], size, split=row.get("split"))
            if any(row[role] for role in geometry):
                corners = _corners(geometry, [number(row[r], titles[columns[r]]) for r in geometry])
                label = names.get(row.get("label", ""), row.get("label"))
                entries[row["image"]].add(
                    corners, label, is_set(row.get("crowd")), is_set(row.get("difficult"))
                )
    edges = [abs(edge) for entry in entries.values() for box, *_ in entry.objects for edge in box]
    relative = max(edges, default=2) <= 1.5
    for entry in entries.values():
        entry.relative = relative
        yield entry


def _with_label_column(path: Path, header: _Header, rows: list[list[str]]) -> dict[str, int]:
    """Without one of a known name, the one other column that holds words."""
    if "label" in header.columns:
        return header.columns
    others = [i for i in range(len(header.titles)) if i not in header.columns.values()]
    worded = [i for i in others if any(re.search("[^-+.,eE0-9]", row[i]) for row in rows)]
    if len(worded) > 1:
        raise PartwiseError(
            f"{path}: the classes could be in {listing(header.titles[i] for i in worded)}; "
            "call that column 'class'"
        )
    return header.columns | {"label": worded[0]} if worded else header.columns


def _drop_thousands_marks(
    path: Path, rows: list[tuple[int, list[str]]], columns: list[int]
) -> None:
    """1,234 is refused, unless other numbers, such as 1,234.5 or 12,5, show what the mark is."""
    both = (_BOTH_MARKS.fullmatch(row[i]) for _, row in rows for i in columns)
    marks = next((found[1] for found in both if found), "")
    thousands = re.compile(rf"(?<=\d)[{marks}\s'](?=\d{{3}}\b)")
    for _, row in rows:
        for i in columns:
            row[i] = thousands.sub("", row[i])
    cells = [(line, row[i]) for line, row in rows for i in columns]
    for mark, other in (",.", ".,"):
        marked = [(line, cell) for line, cell in cells if mark in cell]
        if marks or not marked or not all(_GROUPED.fullmatch(cell) for _, cell in marked):
            continue
        small = all(number(cell) < 20 for _, cell in marked)
        if mark == "," or small or any(other in cell for _, cell in cells):
            raise PartwiseError(
                f"{path}, line {marked[0][0]}: {marked[0][1]} could be a fraction or thousands; "
                "save the numbers without a thousands separator"
            )


def _corners(geometry: tuple[str, ...], values: list[float]) -> Corners:
    x, y, third, fourth = [*values, 0, 0][:4]
    if "x2" in geometry:
        return x, y, third, fourth
    return (
        around(x, y, third / 2, fourth / 2) if "cx" in geometry else (x, y, x + third, y + fourth)
    )


FORMAT = Format("csv", _find, _read, file_for_each_image=False)
