"""A row of YOLO: a class; a box or a polygon; then any keypoints, a confidence and a track id."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from partwise.data.formats.entry import number, reading
from partwise.data.formats.parsing import numbered_lines
from partwise.data.formats.shapes import Corners, around, bounds

_COCO_KEYPOINTS = 17


class Row(NamedTuple):
    line: int
    label: int
    values: list[float]


def read_rows(file: Path) -> list[Row]:
    rows = []
    for line, text in numbered_lines(file):
        if text.startswith("#"):
            continue
        with reading(file, f"line {line}"):
            # Beside decimal points, commas can only separate.
            first, *words = re.split(r"[\s;,]+" if "." in text else r"[\s;]+", text.rstrip(";,"))
            label, values = number(first, "the class"), [number(word) for word in words]
            if len(values) < 4:
                raise ValueError(
                    f"it has {len(values)} numbers after the class, and so no box or polygon"
                )
            if not label.is_integer() or label < 0:
                raise ValueError(f"the class is {first}, not a whole number from 0")
        rows.append(Row(line, int(label), values))
    return rows


def layout_of(rows: Sequence[Row]) -> tuple[bool, str | None]:
    """Whether long rows start with a box and are no polygons, and what is doubtful about that."""
    long = [row.values for row in rows if len(row.values) > 5]
    lengths = set(map(len, long))
    if lengths == {6} and all(own[5] >= 1 and own[5].is_integer() for own in long):
        sure = any(own[5] > 1 for own in long)
        return True, None if sure else "its rows are read as a box, a confidence and a track id"
    if len(lengths) != 1 or len(long) < len(rows):
        return False, None
    # Labels have a visibility of 0, 1 or 2 after each point. Predictions have a confidence.
    keypoints, rest = divmod(lengths.pop() - 4, 3)
    visibilities = {value for own in long for value in own[6 : 4 + 3 * keypoints : 3]}
    if keypoints == _COCO_KEYPOINTS or (keypoints and not rest and visibilities <= {0, 1, 2}):
        return True, "its rows are read as a box and keypoints, though no kpt_shape says so"
    return False, None


def corners_of(row: Row, box_first: bool) -> Corners:
    values = row.values
    if len(values) > 4 and values[-1] >= 2 and values[-1].is_integer():  # A track id.
        values = values[:-1]
    # An odd one out is a confidence.
    values = values[: 4 if box_first else len(values) // 2 * 2]
    if not all(abs(value) <= 2 for value in values):
        raise ValueError("YOLO's coordinates are shares of the image's sides, from 0 to 1")
    x, y, width, height = values[:4]
    return around(x, y, width / 2, height / 2) if len(values) == 4 else bounds(values)
