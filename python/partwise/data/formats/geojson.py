"""GeoJSON in a map's coordinates or, as QuPath writes it, in pixels; and WKT in pixels."""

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
from partwise.images.georeference import LONGITUDE_LATITUDE
from partwise.images.raster import MAX_TILED_SIDE

_CLASS_PROPERTIES = ("classification", "class", "label", "classname", "category", "name", "species")
_IMAGE_PROPERTIES = ("imagepath", "filename", "image", "imagename")
_WKT = re.compile(r"(?i)(?:SRID=\d+;)?(MULTI)?(POINT|LINESTRING|POLYGON)\s*[ZM]*\s*(\(.*\)|EMPTY)")


def _find(folder: Folder) -> list[Path]:
    mark = rb'"type"\s*:\s*"Feature(?:Collection)?"'
    return folder.ending_in(".geojson") + folder.matching(mark, ".json")


def _read(path: Path, _: Folder) -> list[Entry]:
    document = read_json(path)
    if not isinstance(document, dict):
        return entries_of(path, document)
    crs = (document.get("crs") or {}).get("properties", {}).get("name")
    # PROJ would also take the path or the address of a file.
    if crs is not None and not (code := re.search(r"(?i)(EPSG|ESRI|OGC)\W[\d.:/]*?(\w+)$", crs)):
        raise ValueError(f"its coordinate system {crs[:60]!r} is no code such as EPSG:32617")
    system = None if crs is None or code is None else f"{code[1].upper()}:{code[2]}"
    return entries_of(path, document.get("features", [document]), system)


def entries_of(
    path: Path, features: list[Any], crs: str | None = None, usual_label: str | None = None
) -> list[Entry]:
    """Without a `crs`, the numbers tell whether they are pixels, degrees or the image's metres."""
    entries = dict[str, Entry]()
    for index, feature in enumerate(features, 1):
        with reading(path, f"feature {index}"):
            given = {plain_word(k): v for k, v in (feature.get("properties") or {}).items()}
            image = str(_first(given, _IMAGE_PROPERTIES) or path.stem)
            label = _first(given, _CLASS_PROPERTIES)
            if isinstance(label, dict):  # QuPath's.
                label = label.get("name") or ": ".join(label["names"])
            entry = entries.setdefault(image, Entry(path, [image], outlines=[]))
            # In QuPath, a star marks the classes of regions that are no objects.
            if feature["geometry"] and not str(label).endswith("*"):
                for points in _shapes(feature["geometry"]):
                    entry.add(
                        bounds_of_points(points), usual_label if label is None else label, given
                    )
                    assert entry.outlines is not None
                    entry.outlines.append(np.array([point[:2] for point in points], float))
    units = _units(list(entries.values()))
    for entry in entries.values():
        entry.crs = crs or (LONGITUDE_LATITUDE if units == "degrees" else None)
        entry.outlines = entry.outlines if entry.objects and (crs or units != "pixels") else None
    return list(entries.values()) or ([] if usual_label else [Entry(path, [path.stem])])


def _first(properties: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((properties[key] for key in keys if properties.get(key) is not None), None)


def _shapes(geometry: dict[str, Any]) -> list[list[Sequence[float]]]:
    """Each of several points is a dot, but the pieces of any other shape are one object."""
    points = list(_points(geometry))
    return [[p] for p in points] if geometry["type"] == "MultiPoint" else [points] * bool(points)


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
    shapes = _shapes({"type": "MultiPoint" if dots else "Polygon", "coordinates": points})
    return list(map(bounds_of_points, shapes))


def _units(entries: Sequence[Entry]) -> str:
    """In degrees objects have no size, and metres lie beyond any image."""
    boxes = np.array([one.corners for entry in entries for one in entry.objects]).reshape(-1, 4)
    if not len(boxes):
        return "pixels"
    sides, spread = boxes[:, 2:] - boxes[:, :2], np.ptp(boxes.reshape(-1, 2), axis=0).max()
    if np.abs(boxes).max() <= 180 and (0 < sides.max() < 0.1 or 0 < spread < 0.5):
        return "degrees"
    beyond = (boxes[:, :2] > MAX_TILED_SIDE).any() or (boxes[:, 2:] < 0).any(axis=1).all()
    return "metres" if beyond else "pixels"


def require_pixels(path: Path, entries: Sequence[Entry]) -> None:
    if _units(entries) != "pixels":
        raise PartwiseError(
            f"{path}: its coordinates are those of a map; save it as GeoJSON or a GeoPackage, or "
            "export them in pixels, from the image's top-left corner"
        )


FORMAT = Format("geojson", _find, each_file(_read), file_for_each_image=True)
