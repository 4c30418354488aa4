"""COCO's JSON."""

import json
from collections import defaultdict
from pathlib import Path

from partwise.data.dataset import Sample
from partwise.data.locate import ImageFinder
from partwise.errors import PartwiseError


def _name_of(category: dict[str, object]) -> str:
    name = "" if category["name"] is None else str(category["name"]).strip(" \t\r\n\0")
    if not name:
        raise ValueError(f"category {category['id']} has no name")
    return name


def read_coco(path: Path, finder: ImageFinder) -> list[Sample]:
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise PartwiseError(f"{path}: is not valid JSON ({error}); export it again") from None
    if not isinstance(document, dict) or "images" not in document:
        raise PartwiseError(f"{path}: is not a COCO file, which has 'images' and 'annotations'")
    place = "categories"
    try:
        names = {str(entry["id"]): _name_of(entry) for entry in document.get("categories", [])}
        place = "images"
        files = {str(entry["id"]): str(entry["file_name"]) for entry in document["images"]}
        if len(files) < len(document["images"]):
            raise ValueError("two of them have the same id")
        objects = defaultdict(list)
        for number, entry in enumerate(document.get("annotations", []), 1):
            place = f"annotation {number}"
            image, category = str(entry["image_id"]), str(entry["category_id"])
            if image not in files:
                raise ValueError(f"image {image} is not among the images")
            if category not in names:
                raise ValueError(f"category {category} is not among the categories")
            x, y, width, height = map(float, entry["bbox"])
            crowd = bool(int(entry.get("iscrowd") or 0))
            difficult = bool(int(entry.get("difficult") or entry.get("ignore") or 0))
            objects[image].append(
                ([x, y, x + width, y + height], names[category], crowd, difficult)
            )
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise PartwiseError(f"{path}, {place}: {cause}; correct or export it again") from None
    samples = []
    for image, name in files.items():
        found = finder.find([name], path)
        try:
            columns = zip(*objects[image], strict=True) if objects[image] else [[]]
            samples.append(Sample.of(found, *columns))
        except PartwiseError as error:
            raise PartwiseError(f"{path}, image {name}: {error}") from None
    return samples
