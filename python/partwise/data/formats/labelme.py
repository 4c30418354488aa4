"""LabelMe's JSON, and that of AnyLabeling and its other relatives: one file for each image."""

import base64
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from partwise.data.formats.entry import (
    Entry,
    Folder,
    Format,
    each_file,
    number,
    reading,
    recorded_size,
)
from partwise.data.formats.parsing import read_json, start_of
from partwise.data.formats.shapes import Corners, around, bounds_of_points

_NO_OBJECTS = ("__ignore__", "_background_")


def _find(folder: Folder) -> list[Path]:
    return [file for file in folder.ending_in(".json") if b'"shapes"' in start_of(file, -1)]


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    document = read_json(path)
    entry = Entry(
        path,
        [path.stem, str(document.get("imagePath") or "")],
        recorded_size(document.get("imageWidth"), document.get("imageHeight")),
    )
    if document.get("imageData"):
        entry.embedded = lambda: base64.b64decode(read_json(path)["imageData"])
    for index, shape in enumerate(document["shapes"], 1):
        with reading(path, f"shape {index}"):
            if shape["label"] not in _NO_OBJECTS:
                entry.add(_corners(shape), shape["label"], _flags(shape), shape.get("group_id"))
    yield entry


def _flags(shape: dict[str, Any]) -> dict[str, Any]:
    places = [one for one in (shape, shape.get("flags"), shape.get("attributes")) if one]
    return {key: value for one in places for key, value in dict(one).items() if value}


def _corners(shape: dict[str, Any]) -> Corners:
    points = [(number(x), number(y)) for x, y in shape["points"]]
    if shape.get("shape_type") != "circle":
        return bounds_of_points(points)
    centre, rim = points
    return around(*centre, math.dist(centre, rim), math.dist(centre, rim))


FORMAT = Format("labelme", _find, each_file(_read), file_for_each_image=True)
