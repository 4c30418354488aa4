"""COCO's JSON."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from partwise.data.formats.entry import (
    Entry,
    Folder,
    Format,
    each_file,
    is_set,
    number,
    reading,
    recorded_size,
)
from partwise.data.formats.parsing import read_json, start_of
from partwise.data.formats.shapes import Corners, bounds, from_corner, rotated_box
from partwise.errors import PartwiseError

_SUBSET_FILE = re.compile(r"(?:instances|person_keypoints)_(.+)")
_NO_CATEGORY = "has annotations without a category, whose class is called 'object'"
_CVAT_MASKS = (
    "CVAT marks every mask as a crowd, which would leave nothing to learn from them; "
    "they are read as ordinary objects"
)


def _find(folder: Folder) -> list[Path]:
    files = [file for file in folder.ending_in(".json") if not file.name.startswith("captions_")]
    return [
        file
        for file in files
        if b'"images"' in (content := start_of(file, -1))
        and not content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
        and b'"imagePath"' not in content
    ]


def _read(path: Path, folder: Folder) -> Iterable[Entry]:
    document, splits = read_json(path), _subset_of(path)
    if not isinstance(document, dict) or "images" not in document:
        raise PartwiseError(f"{path}: is not a COCO file, which has 'images' and 'annotations'")
    with reading(path, "categories"):
        names = {_key(one["id"]): _name_of(one) for one in document.get("categories") or []}
    with reading(path, "images"):
        entries = {
            _key(one["id"]): Entry(
                path,
                [str(one["file_name"])],
                recorded_size(one.get("width"), one.get("height")),
                splits=splits,
            )
            for one in document["images"]
        }
        if len(entries) < len(document["images"]):
            raise ValueError("two of them have the same id")
    doubts = set()
    for index, one in enumerate(document.get("annotations", []), 1):
        with reading(path, f"annotation {index}"):
            image, category = _key(one["image_id"]), one.get("category_id")
            if image not in entries:
                raise ValueError(f"image {image} is not among the images")
            if category is None:
                doubts.add(_NO_CATEGORY)
            elif _key(category) not in names:
                raise ValueError(f"category {_key(category)} is not among the categories")
            attributes = one["attributes"] if isinstance(one.get("attributes"), dict) else {}
            flags = {key: one[key] for key in ("iscrowd", "difficult", "ignore") if one.get(key)}
            from_cvat = "occluded" in attributes and isinstance(one.get("segmentation"), dict)
            if from_cvat and is_set(flags.pop("iscrowd", None)):
                doubts.add(_CVAT_MASKS)
            box = _corners(one)
            if not one.get("segmentation"):  # The bounds of an outline are rotated already.
                box = rotated_box(box, number(attributes.get("rotation") or 0, "rotation"))
            entries[image].add(box, names.get(_key(category)), attributes | flags)
    for what in sorted(doubts):
        folder.doubt(path, what)
    return entries.values()


def _subset_of(path: Path) -> list[str]:
    """CVAT writes annotations/instances_NAME.json beside images/NAME."""
    named = _SUBSET_FILE.fullmatch(path.stem)
    beside = path.absolute().parent.parent / "images"
    return [named[1]] if named and (beside / named[1]).is_dir() else []


def _key(identifier: object) -> str:
    return str(identifier).strip().removesuffix(".0")


def _name_of(category: dict[str, object]) -> str:
    if category["name"] is None or not str(category["name"]).strip(" \t\r\n\0"):
        raise ValueError(f"category {category['id']} has no name")
    return str(category["name"])


def _corners(annotation: dict[str, Any]) -> Corners:
    outline = annotation.get("segmentation")
    if not annotation.get("bbox") and outline:
        if isinstance(outline, dict):
            return _bounds_of_runs(outline["counts"], int(outline["size"][0]))
        polygons = outline if isinstance(outline[0], list) else [outline]
        return bounds([number(value) for polygon in polygons for value in polygon])
    if not isinstance(annotation["bbox"], list) or len(annotation["bbox"]) != 4:
        raise ValueError("its bbox is not x, y, width and height")
    return from_corner(*map(number, annotation["bbox"]))


def _bounds_of_runs(counts: str | list[int], height: int) -> Corners:
    """The runs go down the columns, and are background and object in turn."""
    runs = np.array(list(_unpacked(counts)) if isinstance(counts, str) else counts, np.int64)
    if runs.ndim != 1 or (runs < 0).any() or height < 1:
        raise ValueError("its segmentation is no run-length code")
    ends, filled = runs.cumsum()[1::2], runs[1::2] > 0
    if not filled.any():
        return 0, 0, 0, 0
    (x1, y1), (x2, y2) = (np.divmod(at[filled], height) for at in (ends - runs[1::2], ends - 1))
    top, bottom = (0, height) if (x2 > x1).any() else (y1.min(), y2.max() + 1)
    return float(x1.min()), float(top), float(x2.max() + 1), float(bottom)


def _unpacked(text: str) -> Iterator[int]:
    """Signed numbers in five bits a character. The fourth and later add to the last but one."""
    before = [0, 0]
    for index, word in enumerate(re.findall("[P-o]{0,12}[0-O]", text)):
        value = sum((ord(letter) - 48 & 31) << 5 * place for place, letter in enumerate(word))
        value -= (word[-1] >= "@") << 5 * len(word)
        before[index % 2] = value + (before[index % 2] if index > 2 else 0)
        yield before[index % 2]


FORMAT = Format("coco", _find, each_file(_read), file_for_each_image=False)
