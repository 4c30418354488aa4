"""COCO's JSON."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from partwise._util.arrays import Array, Size
from partwise.data.boxes import sides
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
from partwise.data.sample import Sample
from partwise.errors import PartwiseError

OWN_LABELS = "partwise-labels.json"
"""What `partwise label` writes. It began with all other labels of its folder."""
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
        entries = {_key(one["id"]): _entry(path, one, splits) for one in document["images"]}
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


def _entry(path: Path, image: dict[str, Any], splits: list[str]) -> Entry:
    size, own = recorded_size(image.get("width"), image.get("height")), image.get("partwise", {})
    finished, rejected = (
        [_corners({"bbox": box}) for box in own.get(key, [])] for key in ("finished", "rejected")
    )
    return Entry(
        path,
        [str(image["file_name"])],
        size,
        splits=[str(own["split"])] if "split" in own else splits,
        finished=finished if "finished" in own else None,
        rejected=rejected,
    )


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


class Document:
    """One that is being written. What COCO has no field for is in each image's "partwise"."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._numbers = {name: number for number, name in enumerate(classes, 1)}
        categories = [{"id": number, "name": name} for name, number in self._numbers.items()]
        self.content: dict[str, Any] = {"info": {}, "images": [], "annotations": []}
        self.content["categories"] = categories

    def add(
        self, sample: Sample, name: str, size: Size, scores: Array | None = None, **own: Any
    ) -> None:
        images, annotations = self.content["images"], self.content["annotations"]
        added = [
            {
                "id": len(annotations) + i + 1,
                "image_id": len(images) + 1,
                "category_id": self._numbers[str(sample.labels[i])],
                "bbox": box,
                "area": round(box[2] * box[3], 2),
                "iscrowd": int(sample.crowd[i]),
            }
            | ({"difficult": 1} if sample.difficult[i] else {})
            | ({} if scores is None else {"score": round(float(scores[i]), 6)})
            for i, box in enumerate(_as_bboxes(sample.boxes))
        ]
        own |= {} if sample.finished is None else {"finished": _as_bboxes(sample.finished)}
        own |= {"rejected": _as_bboxes(sample.rejected)} if len(sample.rejected) else {}
        image = {"id": len(images) + 1, "file_name": name, "width": size[0], "height": size[1]}
        images.append(image | ({"partwise": own} if own else {}))
        annotations += added


def _as_bboxes(boxes: Array) -> list[list[float]]:
    return np.hstack([boxes[:, :2], sides(boxes.round(2))]).astype(float).round(2).tolist()


FORMAT = Format("coco", _find, each_file(_read), file_for_each_image=False)
