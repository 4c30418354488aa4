"""LabelMe's JSON: one file for each image."""

import base64
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from partwise.data.formats.entry import (
    Entry,
    Folder,
    Format,
    around,
    bounds,
    each_file,
    number,
    reading,
    recorded_size,
)
from partwise.data.formats.parsing import read_json, start_of


def _find(folder: Folder) -> list[Path]:
    return [file for file in folder.ending_in(".json") if b'"shapes"' in start_of(file, -1)]


def _read(path: Path) -> Iterator[Entry]:
    document = read_json(path)
    entry = Entry(
        path,
        [path.stem, str(document.get("imagePath") or "")],
        recorded_size(document.get("imageWidth"), document.get("imageHeight")),
    )
    if document.get("imageData"):
        entry.embedded = lambda: base64.b64decode(read_json(path)["imageData"])
    pieces: dict[object, tuple[object, list[float]]] = {}
    for index, shape in enumerate(document["shapes"], 1):
        with reading(path, f"shape {index}"):
            # The polygons of one group are the visible pieces of one object.
            grouped = shape.get("shape_type") == "polygon" and shape.get("group_id") is not None
            key = (shape["label"], shape["group_id"]) if grouped else index
            pieces.setdefault(key, (shape["label"], []))[1].extend(_extremes(shape))
    for label, points in pieces.values():
        entry.add(bounds(points), label)
    yield entry


def _extremes(shape: dict[str, Any]) -> tuple[float, ...]:
    points = [(number(x), number(y)) for x, y in shape["points"]]
    if shape.get("shape_type") != "circle":
        return bounds([value for point in points for value in point])
    centre, rim = points
    return around(*centre, math.dist(centre, rim), math.dist(centre, rim))


FORMAT = Format("labelme", _find, each_file(_read), file_for_each_image=True)
