"""Tables as people and spreadsheets save them: any separator, titles above, and blank rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from partwise.data.formats.entry import number, plain_word
from partwise.data.formats.parsing import read_text, start_of
from partwise.errors import PartwiseError

IMAGE_TITLES = "filename file imagepath filepath imagename imagefile image imageid path img photo"
_TITLE_ROWS = 20
_LONGEST_HEADER = 1 << 16
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_BOTH_MARKS = re.compile(r"-?\d{1,3}([.,])\d{3}(?!\1)[.,]\d+")
_FORMULA_STARTS = "=+-@\t\r"
# An outline in one cell may be longer than the module's default allows.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))

Row = tuple[int, list[str]]
"""Its line and its cells."""
IsHeader = Callable[[list[str]], object]
"""From a row's plain words."""


@dataclass(frozen=True)
class Table:
    path: Path
    titles: list[str]
    rows: list[Row]

    @property
    def words(self) -> list[str]:
        return list(map(plain_word, self.titles))

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        words = self.words
        return ((line, dict(zip(words, cells, strict=False))) for line, cells in self.rows)

    def drop_thousands_marks(self, columns: list[int], decimals: int | None = None) -> None:
        """1,234 is refused, unless other numbers, such as 1,234.5 or 12,5, show what the mark is,
        or the writer is known to give three `decimals`.
        """
        both = (_BOTH_MARKS.fullmatch(row[i]) for _, row in self.rows for i in columns)
        marks = next((found[1] for found in both if found), "")
        thousands = re.compile(rf"(?<=\d)[{marks}\s'](?=\d{{3}}\b)")
        for _, row in self.rows:
            for i in columns:
                row[i] = thousands.sub("", row[i])
        cells = [(line, row[i]) for line, row in self.rows for i in columns]
        for mark, other in (",.", ".,"):
            marked = [(line, cell) for line, cell in cells if mark in cell]
            if marks or not marked or not all(_GROUPED.fullmatch(cell) for _, cell in marked):
                continue
            small = decimals != 3 and all(number(cell) < 20 for _, cell in marked)
            if mark == "," or small or any(other in cell for _, cell in cells):
                raise PartwiseError(
                    f"{self.path}, line {marked[0][0]}: {marked[0][1]} could be a fraction or "
                    "thousands; save the numbers without a thousands separator"
                )


def as_text_cell(text: str) -> str:
    """So that a spreadsheet does not run it as a formula. Reading takes the mark off again."""
    return f"'{text}" if text.lstrip("' ")[:1] in tuple(_FORMULA_STARTS) else text


def has_header(path: Path, is_header: IsHeader) -> bool:
    return _header_in(start_of(path, _LONGEST_HEADER).decode("latin-1"), is_header) is not None


def read_table(path: Path, is_header: IsHeader, titles: list[str] | None = None) -> Table | None:
    """None if no row passes for its header. With `titles`, that row is the first of the data."""
    text = read_text(path)
    if not (header := _header_in(text, is_header)):
        return None
    start, separator, first = header
    skip, titles = (start, titles) if titles else (start + 1, first)
    rows = [
        (line, [_plain(cell) for cell in cells] + [""] * (len(titles) - len(cells)))
        for line, cells in rows_in(path, text, separator, skip)
        if cells != titles and not (cells[0][:1] == "#" and not any(cells[1:]))
    ]
    for line, cells in rows:
        if any(cells[len(titles) :]):
            raise PartwiseError(
                f"{path}, line {line}: has more cells than the header's {len(titles)}; "
                f"put quotes around those that hold a {separator!r}"
            )
    return Table(path, titles, rows)


def rows_in(path: Path, text: str, separator: str, skip: int = 0) -> Iterator[Row]:
    lines = islice(io.StringIO(text), skip, None)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            if any(cells := [cell.strip() for cell in row]):
                yield skip + rows.line_num, cells
    except csv.Error as error:
        raise PartwiseError(f"{path}, line {skip + rows.line_num}: {error}; correct it") from None


def _header_in(text: str, is_header: IsHeader) -> tuple[int, str, list[str]] | None:
    """Its line, its separator and its cells."""
    for line, content in enumerate(islice(io.StringIO(text, newline=None), _TITLE_ROWS)):
        for separator in (one for one in ",;\t|" if one in content):
            rows = csv.reader(
                [content[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True
            )
            titles = [title.strip() for title in next(rows, [])]
            if is_header(list(map(plain_word, titles))):
                return line, separator, titles
    return None


def _plain(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and as_text_cell(cell[1:]) == cell else cell
