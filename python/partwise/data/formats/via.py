"""The VGG Image Annotator: the JSON and CSV of versions 1 and 2, and the projects of version 3."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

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
from partwise.data.formats.shapes import Corners, bounds, bounds_of_points, ellipse, from_corner
from partwise.data.formats.spreadsheet import read_table
from partwise.errors import PartwiseError, listing, shown

_CLASS_ATTRIBUTES = ("class", "label", "category", "name", "type")
_FLAGS = ("difficult", "ignore", "crowd", "iscrowd", "occluded", "truncated")
_VERSION_3_SHAPES = {
    1: ("point", "cx", "cy"),
    2: ("rect", "x", "y", "width", "height"),
    3: ("circle", "cx", "cy", "r"),
    4: ("ellipse", "cx", "cy", "rx", "ry"),
}


class _Region(NamedTuple):
    image: str
    shape: dict[str, Any]
    """Empty for an image without regions."""
    attributes: dict[str, Any]


def _find(folder: Folder) -> list[Path]:
    marks = rb'"(?:shape_attributes|file_attributes|_via_settings|vid_list)"'
    marks += rb"|(?i:region.?shape.?attributes)"
    return folder.matching(marks, ".json", ".csv")


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    regions = list(_from_csv(path) if path.suffix.lower() == ".csv" else _from_json(path))
    key, entries = _class_attribute(path, regions), dict[str, Entry]()
    for image, shape, attributes in regions:
        entry = entries.setdefault(image, Entry(path, [str(image)]))
        with reading(path, f"image {image}"):
            if shape:
                entry.add(_corners(shape), _text_of(attributes.get(key)), attributes)
    yield from entries.values()


def _from_json(path: Path) -> Iterator[_Region]:
    document = read_json(path)
    if isinstance(document, dict) and {"file", "metadata"} <= document.keys():
        yield from _from_version_3(document)
        return
    images = document.get("_via_img_metadata", document) if isinstance(document, dict) else document
    for image in _values(images):
        yield _Region(image["filename"], {}, {})
        for one in filter(None, _values(image["regions"])):
            attributes = one.get("region_attributes") or {}
            yield _Region(image["filename"], one["shape_attributes"], attributes)


def _values(items: Any) -> Any:
    return items.values() if isinstance(items, dict) else items


def _from_csv(path: Path) -> Iterator[_Region]:
    table = read_table(path, lambda words: "regionshapeattributes" in words)
    for line, row in table.records() if table else ():
        with reading(path, f"line {line}"):
            cells = row["regionshapeattributes"], row["regionattributes"]
            yield _Region(row["filename"], *(json.loads(cell or "{}") for cell in cells))


def _from_version_3(project: dict[str, Any]) -> Iterator[_Region]:
    def image_of(view: dict[str, Any]) -> str:
        return project["file"][str(view["fid_list"][0])]["fname"]

    yield from (_Region(image_of(view), {}, {}) for view in project["view"].values())
    for one in (one for one in project["metadata"].values() if one["xy"]):
        kind, *values = one["xy"]
        name, *keys = _VERSION_3_SHAPES.get(kind, ["points"])
        shape = dict(zip(keys, values, strict=False), name=name, points=values)
        described = [(project["attribute"][key], value) for key, value in one["av"].items()]
        attributes = {a["aname"]: a.get("options", {}).get(value, value) for a, value in described}
        yield _Region(image_of(project["view"][str(one["vid"])]), shape, attributes)


def _class_attribute(path: Path, regions: list[_Region]) -> str:
    """The user named the attributes, so the class is the only one, or one of a usual name."""
    used = {
        key: None for one in regions for key, value in one.attributes.items() if _text_of(value)
    }
    keys = {plain_word(key) or key: key for key in used if plain_word(key) not in _FLAGS}
    usual = [keys[word] for word in _CLASS_ATTRIBUTES if word in keys]
    if len(keys) > 1 and not usual:
        raise PartwiseError(
            f"{path}: the classes could be in {listing(keys.values())}; call that attribute 'class'"
        )
    return next(iter(usual or keys.values()), "")


def _text_of(value: object) -> str:
    if isinstance(value, dict):  # Checkboxes.
        return "+".join(name for name, ticked in value.items() if ticked)
    return "" if value is None else str(value).strip()


def _corners(shape: dict[str, Any]) -> Corners:
    def values(*names: str) -> list[float]:
        return [number(shape[name], name) for name in names]

    match shape["name"]:
        case "rect":
            return from_corner(*values("x", "y", "width", "height"))
        case "point":
            return bounds(values("cx", "cy"))
        case "circle":
            return ellipse(*values("cx", "cy", "r", "r"))
        case "ellipse":
            degrees = math.degrees(number(shape.get("theta", 0), "theta"))
            return ellipse(*[*values("cx", "cy", "rx", "ry"), degrees])
        case "points":
            return bounds(shape["points"])
        case "polygon" | "polyline":
            return bounds_of_points(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
    raise ValueError(f"VIA has no shape called {shown(shape['name'])}")


FORMAT = Format("via", _find, each_file(_read), file_for_each_image=False)
