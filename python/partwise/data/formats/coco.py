"""COCO's JSON."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from partwise.data.formats.entry import (
    Corners,
    Entry,
    Folder,
    Format,
    bounds,
    each_file,
    is_set,
    number,
    reading,
    recorded_size,
)
from partwise.data.formats.parsing import read_json, start_of
from partwise.errors import PartwiseError


def _find(folder: Folder) -> list[Path]:
    files = [file for file in folder.ending_in(".json") if not file.name.startswith("captions_")]
    return [
        file
        for file in files
        if b'"images"' in (content := start_of(file, -1)) and b'"imagePath"' not in content
    ]


def _read(path: Path) -> Iterable[Entry]:
    document = read_json(path)
    if not isinstance(document, dict) or "images" not in document:
        raise PartwiseError(f"{path}: is not a COCO file, which has 'images' and 'annotations'")
    with reading(path, "categories"):
        names = {_key(one["id"]): _name_of(one) for one in document.get("categories", [])}
    with reading(path, "images"):
        entries = {
            _key(one["id"]): Entry(
                path, [str(one["file_name"])], recorded_size(one.get("width"), one.get("height"))
            )
            for one in document["images"]
        }
        if len(entries) < len(document["images"]):
            raise ValueError("two of them have the same id")
    for index, one in enumerate(document.get("annotations", []), 1):
        with reading(path, f"annotation {index}"):
            image, category = _key(one["image_id"]), _key(one["category_id"])
            if image not in entries:
                raise ValueError(f"image {image} is not among the images")
            if category not in names:
                raise ValueError(f"category {category} is not among the categories")
            difficult = is_set(one.get("difficult") or one.get("ignore"))
            entries[image].add(
                _corners(one), names[category], is_set(one.get("iscrowd")), difficult
            )
    return entries.values()


def _key(identifier: object) -> str:
    return str(identifier).strip().removesuffix(".0")


def _name_of(category: dict[str, object]) -> str:
    if category["name"] is None or not str(category["name"]).strip(" \t\r\n\0"):
        raise ValueError(f"category {category['id']} has no name")
    return str(category["name"])


def _corners(annotation: dict[str, Any]) -> Corners:
    polygons = annotation.get("segmentation")
    if not annotation.get("bbox") and polygons and isinstance(polygons, list):
        return bounds([number(value) for polygon in polygons for value in polygon])
    if not isinstance(annotation["bbox"], list) or len(annotation["bbox"]) != 4:
        raise ValueError("its bbox is not x, y, width and height")
    x, y, width, height = map(number, annotation["bbox"])
    return x, y, x + width, y + height


FORMAT = Format("coco", _find, each_file(_read), file_for_each_image=False)
