"""GeoJSON and WKT whose coordinates are pixels, as QuPath and DeepForest write them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from partwise.data.formats.entry import (
    Entry,
    Folder,
    Format,
    each_file,
    number,
    plain_word,
    reading,
)
from partwise.data.formats.parsing import read_json
from partwise.data.formats.shapes import Corners, bounds_of_points
from partwise.errors import PartwiseError
from partwise.images.raster import MAX_SIDE

_CLASS_PROPERTIES = ("classification", "class", "label", "classname", "category", "name")
_IMAGE_PROPERTIES = ("imagepath", "filename", "image", "imagename")
_WKT = re.compile(r"(?i)(?:SRID=\d+;)?(MULTI)?(POINT|LINESTRING|POLYGON)\s*[ZM]*\s*(\(.*\)|EMPTY)")


def _find(folder: Folder) -> list[Path]:
    mark = rb'"type"\s*:\s*"Feature(?:Collection)?"'
    return folder.ending_in(".geojson") + folder.matching(mark, ".json")


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    document, entries = read_json(path), dict[str, Entry]()
    features = document.get("features", [document]) if isinstance(document, dict) else document
    for index, feature in enumerate(features, 1):
        with reading(path, f"feature {index}"):
            given = {plain_word(k): v for k, v in (feature.get("properties") or {}).items()}
            image = str(_first(given, _IMAGE_PROPERTIES) or path.stem)
            label = _first(given, _CLASS_PROPERTIES)
            if isinstance(label, dict):  # QuPath's.
                label = label.get("name") or ": ".join(label["names"])
            entry = entries.setdefault(image, Entry(path, [image]))
            # In QuPath, a star marks the classes of regions that are no objects.
            if feature["geometry"] and not str(label).endswith("*"):
                for corners in _boxes(feature["geometry"]):
                    entry.add(corners, label, given)
    require_pixels(path, list(entries.values()))
    yield from entries.values() or [Entry(path, [path.stem])]


def _first(properties: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((properties[key] for key in keys if properties.get(key) is not None), None)


def _boxes(geometry: dict[str, Any]) -> list[Corners]:
    """Each of several points is a dot, but the pieces of any other shape are one object."""
    points = list(_points(geometry))
    dots = geometry["type"] == "MultiPoint"
    return [bounds_of_points(own) for own in ([[p] for p in points] if dots else [points]) if own]


def _points(shape: Any) -> Iterator[Sequence[float]]:
    if isinstance(shape, dict):
        yield from _points(shape["geometries" if "geometries" in shape else "coordinates"])
    elif shape and not isinstance(shape[0], list | dict):
        yield shape
    else:
        for piece in shape:
            yield from _points(piece)


def boxes_of_wkt(text: str) -> list[Corners]:
    if not (found := _WKT.fullmatch(" ".join(text.split()))):
        raise ValueError(f"{text[:40]!r} is no point, line or polygon in WKT")
    words = [point.split() for point in re.split("[(),]|EMPTY", found[3].upper())]
    points = [list(map(number, point)) for point in words if point]
    dots = found[1] and found[2].upper() == "POINT"
    return _boxes({"type": "MultiPoint" if dots else "Polygon", "coordinates": points})


def require_pixels(path: Path, entries: Sequence[Entry]) -> None:
    """Refuses degrees, in which objects have no size, and metres, which lie beyond any image."""
    boxes = np.array([one.corners for entry in entries for one in entry.objects]).reshape(-1, 4)
    if not len(boxes):
        return
    sides, spread = boxes[:, 2:] - boxes[:, :2], np.ptp(boxes.reshape(-1, 2), axis=0).max()
    degrees = np.abs(boxes).max() <= 180 and (0 < sides.max() < 0.1 or 0 < spread < 0.5)
    if degrees or (boxes[:, :2] > MAX_SIDE).any() or (boxes[:, 2:] < 0).any(axis=1).all():
        raise PartwiseError(
            f"{path}: its coordinates are those of a map; export them in pixels, from the image's "
            "top-left corner"
        )


FORMAT = Format("geojson", _find, each_file(_read), file_for_each_image=True)
