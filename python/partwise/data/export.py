"""Writing boxes as COCO, Pascal VOC, YOLO or CSV, an image at a time."""

import csv
import io
import json
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from partwise.arrays import Array
from partwise.data.boxes import clipped, sides
from partwise.data.dataset import Dataset, Sample
from partwise.data.formats.tables import as_text_cell
from partwise.data.images import image_size, to_picture
from partwise.errors import PartwiseError, require_choice, warn
from partwise.files import PathLike, growing, replacing, require_unused, require_writable

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, eq=False)
class Record:
    sample: Sample
    name: str
    """The image's path, or what to call one that is in memory."""
    scores: Array | None = None

    def objects(self) -> Iterator[tuple[list[float], str, int]]:
        boxes = self.sample.boxes.round(2).tolist()
        return zip(boxes, map(str, self.sample.labels), range(len(boxes)), strict=True)


Write = Callable[[Record], None]


@contextmanager
def exporting(format: str, output: Path, classes: Sequence[str]) -> Iterator[Write]:
    """A folder gets copies of the images. CSV, or a .json file, names them where they are."""
    require_choice("export", format := format.lower(), _WRITERS)
    require_unused(output)
    require_writable(output if _is_one_file(format, output) else output / "annotations")
    with _WRITERS[format](output, list(classes)) as write:
        yield write


def _is_one_file(format: str, output: Path) -> bool:
    return (format, output.suffix.lower()) in (("coco", ".json"), ("csv", ".csv"))


def export_dataset(data: Dataset, format: str, output: PathLike) -> None:
    without_copies = format.lower() == "csv" or _is_one_file(format.lower(), Path(output))
    if without_copies and not all(sample.name for sample in data):
        raise PartwiseError(
            f"{data.source}: has images without files; export coco, voc or yolo to a folder"
        )
    if format.lower() == "yolo" and any(sample.ignored.any() for sample in data):
        warn("YOLO has no crowd or difficult flag, so those boxes become ordinary ones")
    with exporting(format, Path(output), list(data.classes)) as write:
        for index, sample in enumerate(data):
            write(Record(sample, sample.name or f"image-{index}"))


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [as_text_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


class _Copier:
    """Gives each image a stem of its own, since label files are named after it."""

    def __init__(self, root: Path) -> None:
        self._root, self._taken = root, Counter[str]()

    def copy(self, record: Record, folder: str) -> Path:
        source = Path(record.name if record.sample.name else f"{record.name}.png")
        stem = source.stem
        while self._taken[stem.casefold()]:
            self._taken[source.stem.casefold()] += 1
            stem = f"{self._taken[source.stem.casefold()]}-{source.stem}"
        self._taken[stem.casefold()] = 1
        target = self._root / folder / f"{stem}{source.suffix}"
        target.parent.mkdir(parents=True, exist_ok=True)
        if record.sample.name:
            shutil.copyfile(source, target)
        else:
            to_picture(record.sample.image).save(target, compress_level=1)
        return target


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", "backslashreplace")


def _split_of(record: Record) -> str:
    """Safe as the name of a file."""
    return re.sub(r"[^\w-]", "_", record.sample.split or "")


def _relative(record: Record, output: Path) -> str:
    return os.path.relpath(
        Path(record.name).parent.resolve() / Path(record.name).name, output.parent.resolve()
    )


@contextmanager
def _coco(output: Path, classes: list[str]) -> Iterator[Write]:
    alone = _is_one_file("coco", output)
    copier = None if alone else _Copier(output)
    numbers = {name: number for number, name in enumerate(classes, 1)}
    categories = [{"id": number, "name": name} for name, number in numbers.items()]
    documents: dict[Path, dict[str, Any]] = defaultdict(
        lambda: {"info": {}, "images": [], "annotations": [], "categories": categories}
    )

    def write(record: Record) -> None:
        sample, (width, height) = record.sample, image_size(record.sample.image)
        name = (
            f"images/{copier.copy(record, 'images').name}" if copier else _relative(record, output)
        )
        document = documents[
            output if alone else output / f"{_split_of(record) or 'annotations'}.json"
        ]
        images, annotations = document["images"], document["annotations"]
        added = [
            {
                "id": len(annotations) + i + 1,
                "image_id": len(images) + 1,
                "category_id": numbers[label],
                "bbox": [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)],
                "area": round((x2 - x1) * (y2 - y1), 2),
                "iscrowd": int(sample.crowd[i]),
            }
            | ({"difficult": 1} if sample.difficult[i] else {})
            | ({} if record.scores is None else {"score": round(float(record.scores[i]), 6)})
            for (x1, y1, x2, y2), label, i in record.objects()
        ]
        images.append({"id": len(images) + 1, "file_name": name, "width": width, "height": height})
        annotations += added

    try:
        yield write
    finally:  # After Ctrl-C too.
        for path, document in documents.items():
            _write_text(path, json.dumps(document))


@contextmanager
def _voc(output: Path, classes: list[str]) -> Iterator[Write]:
    if unfit := [name for name in classes if _NOT_IN_XML.search(name)]:
        raise PartwiseError(f"XML cannot hold the class {unfit[0]!r}; export another format")
    copier, splits = _Copier(output), defaultdict(list)

    def add(parent: Element, tag: str, **children: object) -> Element:
        element = SubElement(parent, tag)
        for name, value in children.items():
            SubElement(element, name).text = (
                f"{value:.10g}" if isinstance(value, float) else str(value)
            )
        return element

    def write(record: Record) -> None:
        image, root = copier.copy(record, "JPEGImages"), Element("annotation")
        width, height = image_size(record.sample.image)
        SubElement(root, "filename").text = _NOT_IN_XML.sub("_", image.name)
        add(root, "size", width=width, height=height, depth=3)
        for (x1, y1, x2, y2), label, i in record.objects():
            one = add(root, "object", name=label, difficult=int(record.sample.ignored[i]))
            add(one, "bndbox", xmin=x1 + 1, ymin=y1 + 1, xmax=x2, ymax=y2)
        indent(root)
        _write_text(output / "Annotations" / f"{image.stem}.xml", tostring(root, "unicode"))
        splits[_split_of(record)].append(f"{image.stem}\n")

    yield write
    for split in filter(None, splits):
        _write_text(output / "ImageSets/Main" / f"{split}.txt", "".join(splits[split]))


@contextmanager
def _yolo(output: Path, classes: list[str]) -> Iterator[Write]:
    import yaml

    copier, folders = _Copier(output), dict[str, str]()
    numbers = {name: number for number, name in enumerate(classes)}
    _write_text(output / "classes.txt", "".join(f"{' '.join(name.split())}\n" for name in classes))

    def write(record: Record) -> None:
        split, size = _split_of(record), image_size(record.sample.image)
        if split not in folders.values():
            folders[split or "train"] = split
            paths = {name: f"images/{folder}".rstrip("/") for name, folder in folders.items()}
            # Ultralytics needs a validation set.
            settings = (
                {"val": next(iter(paths.values()))} | paths | {"names": dict(enumerate(classes))}
            )
            _write_text(output / "data.yaml", yaml.safe_dump(settings, allow_unicode=True))
        boxes = clipped(record.sample.boxes, size)
        shares = np.hstack([boxes[:, :2] + sides(boxes) / 2, sides(boxes)]) / np.tile(size, 2)
        lines = [
            f"{numbers[label]} {' '.join(f'{value:.8f}' for value in shares[i])}\n"
            for _, label, i in record.objects()
        ]
        image = copier.copy(record, f"images/{split}")
        _write_text(output / "labels" / split / f"{image.stem}.txt", "".join(lines))

    yield write


@contextmanager
def _csv(output: Path, _: list[str]) -> Iterator[Write]:
    path = output if _is_one_file("csv", output) else output / "annotations.csv"
    with growing(path) as add:
        add("filename,width,height,class,xmin,ymin,xmax,ymax,score,iscrowd,difficult,split\r\n")

        def write(record: Record) -> None:
            sample = record.sample
            image = _relative(record, path), *image_size(sample.image)
            scores = (
                [None] * len(sample.boxes)
                if record.scores is None
                else record.scores.astype(float).round(6)
            )
            rows = [
                [label, *box, scores[i], int(sample.crowd[i]), int(sample.difficult[i])]
                for box, label, i in record.objects()
            ]
            add(csv_lines([*image, *row, sample.split] for row in rows or [[None] * 8]))

        yield write


_WRITERS = {"coco": _coco, "voc": _voc, "yolo": _yolo, "csv": _csv}
