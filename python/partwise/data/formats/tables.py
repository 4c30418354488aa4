"""CSV by the names of its columns: TensorFlow's, Open Images', and those that people type."""

import re
from collections.abc import Iterator
from pathlib import Path

from partwise.data.folders import IMAGE_SUFFIXES
from partwise.data.formats.entry import Entry, Folder, Format, number, reading, recorded_size
from partwise.data.formats.geojson import boxes_of_wkt, require_pixels
from partwise.data.formats.parsing import read_text
from partwise.data.formats.shapes import Corners, around, from_corner
from partwise.data.formats.spreadsheet import IMAGE_TITLES, Table, has_header, read_table, rows_in
from partwise.errors import PartwiseError, listing

_SPELLINGS = {
    "image": IMAGE_TITLES,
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
    "wkt": "geometry wkt geom",
    "crowd": "isgroupof iscrowd crowd",
    "difficult": "difficult ignore",
    "split": "split set subset",
}
_GEOMETRIES = [
    ("x1", "y1", "x2", "y2"),
    ("x1", "y1", "w", "h"),
    ("cx", "cy", "w", "h"),
    ("x", "y", "w", "h"),
    ("wkt",),
    ("cx", "cy"),
    ("x", "y"),
]
_BARE_TITLES = ["filename", "xmin", "ymin", "xmax", "ymax", "class"]
"""RetinaNet's table has these columns, and no header."""
_IMAGE_ENDINGS = tuple(suffix[1:] for suffix in IMAGE_SUFFIXES)


def _columns(words: list[str]) -> dict[str, int]:
    known = {role: [w for w in own.split() if w in words] for role, own in _SPELLINGS.items()}
    return {role: words.index(own[0]) for role, own in known.items() if own}


def _geometry(words: list[str]) -> tuple[str, ...]:
    """Nothing, unless the words are a header that names an image and a shape."""
    roles = _columns(words).keys()
    return next((own for own in _GEOMETRIES if {"image", *own} <= roles), ())


def _is_bare_row(words: list[str]) -> bool:
    box = len(words) == 6 and (all(map(str.isdecimal, words[1:5])) or not any(words[1:]))
    return box and words[0].endswith(_IMAGE_ENDINGS) and not words[5].isdecimal()


def _find(folder: Folder) -> list[Path]:
    files = folder.ending_in(".csv", ".tsv")
    return [
        f for f in files if has_header(f, lambda words: _geometry(words) or _is_bare_row(words))
    ]


def _read(files: list[Path], folder: Folder) -> Iterator[Entry]:
    # Open Images' labels are codes, which a file of their own explains.
    legends = [file for file in folder.ending_in(".csv") if "class-descriptions" in file.name]
    names = {row[0]: row[-1] for file in legends for _, row in rows_in(file, read_text(file), ",")}
    for file in files:
        yield from _entries(read_table(file, _geometry) or _bare_table(file, folder), names, folder)


def _bare_table(path: Path, folder: Folder) -> Table:
    def is_first_row(words: list[str]) -> bool:
        return len(words) > 4 and (all(words[:5]) or _is_bare_row(words))

    # A header of other names comes first, and is no box.
    table = read_table(path, is_first_row, _BARE_TITLES) if has_header(path, _is_bare_row) else None
    if not table or not all(_is_ordered_box(cells[1:5]) for _, cells in table.rows):
        raise PartwiseError(
            f"{path}: has no header that names an image and a box; "
            "name its columns filename, class, xmin, ymin, xmax and ymax"
        )
    folder.doubt(
        path, f"has no header that is known; its columns are read as {listing(table.titles)}"
    )
    return table


def _is_ordered_box(cells: list[str]) -> bool:
    """Or empty. Widths and heights would not always exceed x and y."""
    try:
        x1, y1, x2, y2 = map(number, cells if any(cells) else "0000")
    except ValueError:
        return False
    return x1 <= x2 and y1 <= y2


def _entries(table: Table, names: dict[str, str], folder: Folder) -> Iterator[Entry]:
    path, geometry, columns = table.path, _geometry(table.words), _with_label_column(table)
    if "w" in geometry and columns["w"] == columns.get("width"):
        columns = {role: i for role, i in columns.items() if role not in ("width", "height")}
    table.drop_thousands_marks([columns[role] for role in geometry if role != "wkt"])
    if geometry == ("x", "y", "w", "h"):
        what = "x and y are read as a box's top-left corner; for its centre, name them cx and cy"
        folder.doubt(path, what)
    entries: dict[tuple[str, str | None], Entry] = {}
    titles = {role: table.titles[index] for role, index in columns.items()}
    for line, cells in table.rows:
        row = {role: cells[index] for role, index in columns.items()}
        with reading(path, f"line {line}"):
            if not row["image"]:
                raise ValueError("it names no image")
            if (key := (row["image"], row.get("split"))) not in entries:
                size = recorded_size(row.get("width"), row.get("height"))
                entries[key] = Entry(path, [row["image"]], size, splits=key[1:])
            flags: dict[str, str] = {
                role: row[role] for role in ("crowd", "difficult") if role in row
            }
            for corners in _boxes(geometry, row, titles):
                entries[key].add(corners, names.get(row.get("label", ""), row.get("label")), flags)
    if "wkt" in geometry:
        require_pixels(path, list(entries.values()))
    edges = [abs(edge) for entry in entries.values() for box, *_ in entry.objects for edge in box]
    relative = max(edges, default=2) <= 1.5
    for entry in entries.values():
        entry.relative = relative
        yield entry


def _with_label_column(table: Table) -> dict[str, int]:
    """Without one of a known name, the one other column that holds words."""
    columns = _columns(table.words)
    if "label" in columns:
        return columns
    others = [i for i in range(len(table.titles)) if i not in columns.values()]
    worded = [i for i in others if any(re.search("[^-+.,eE0-9]", row[i]) for _, row in table.rows)]
    if len(worded) > 1:
        raise PartwiseError(
            f"{table.path}: the classes could be in {listing(table.titles[i] for i in worded)}; "
            "call that column 'class'"
        )
    return columns | {"label": worded[0]} if worded else columns


def _boxes(geometry: tuple[str, ...], row: dict[str, str], titles: dict[str, str]) -> list[Corners]:
    if not any(row[role] for role in geometry):
        return []
    if "wkt" in geometry:
        return boxes_of_wkt(row["wkt"])
    x, y, third, fourth = [*(number(row[role], titles[role]) for role in geometry), 0, 0][:4]
    if "x2" in geometry:
        return [(x, y, third, fourth)]
    return [
        around(x, y, third / 2, fourth / 2)
        if "cx" in geometry
        else from_corner(x, y, third, fourth)
    ]


FORMAT = Format("csv", _find, _read, file_for_each_image=False)
