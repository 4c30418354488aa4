"""Writing boxes as COCO, Pascal VOC, YOLO, CSV or GeoJSON, an image at a time."""

import csv
import io
import json
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from partwise._util.arrays import Array
from partwise._util.files import (
    PathLike,
    UniqueNames,
    appending,
    as_path,
    building,
    real_path,
    relative_path,
)
from partwise._util.threads import batched
from partwise.data.boxes import clipped, sides
from partwise.data.features import features_of
from partwise.data.folders import IMAGE_SUFFIXES
from partwise.data.formats.coco import Document
from partwise.data.formats.spreadsheet import as_text_cell
from partwise.data.sample import Sample
from partwise.errors import PartwiseError, counted, require_choice, warn
from partwise.images.georeference import georeference_of
from partwise.images.pixels import PLAIN, ImageLike, image_size, read_raster, to_picture

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_ULTRALYTICS = {".gif", ".jfif", ".pgm", ".ppm"}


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


@dataclass(frozen=True)
class _Output:
    path: Path
    """Where to write."""
    final: Path
    """What that will be called."""
    classes: list[str]
    splits: Collection[str | None]

    def path_to(self, record: Record) -> str:
        """For a file that names the images where they are."""
        start = real_path(self.final)
        return relative_path(Path(record.name), start if self.path.is_dir() else start.parent)


@contextmanager
def exporting(
    format: str,
    output: Path,
    classes: Sequence[str],
    splits: Collection[str | None] = (),
    keep_unfinished: bool = False,
) -> Iterator[Write]:
    """A folder gets copies of the images. CSV, or a .json file, names them where they are."""
    folder = not _is_one_file(format := _checked(format), output)
    with (
        building(output, folder, keep_unfinished) as path,
        _WRITERS[format](_Output(path, output, list(classes), splits)) as write,
    ):
        yield write


def _checked(format: str) -> str:
    require_choice(
        "export", format := format.lower() if isinstance(format, str) else format, _WRITERS
    )
    return format


def _is_one_file(format: str, output: Path) -> bool:
    files = {"coco": [".json"], "csv": [".csv"], "geojson": [".geojson", ".json"]}
    return output.suffix.lower() in files.get(format, ())


def export_samples(
    data: Sequence[Sample], source: str, classes: list[str], format: str, output: PathLike
) -> None:
    format, output = _checked(format), as_path("output", output)
    without_copies = format in ("csv", "geojson") or _is_one_file(format, output)
    if without_copies and not all(sample.name for sample in data):
        raise PartwiseError(
            f"{source}: has images without files; export coco, voc or yolo to a folder"
        )
    if format != "coco" and (partial := [s for s in data if s.finished is not None]):
        warn(
            f"left out {counted(len(partial), 'image')} with labels in only a part, of which "
            f"{format} would make all the rest background; finish them, or export coco"
        )
        data = [sample for sample in data if sample.finished is None]
    if format == "yolo" and any(sample.ignored.any() for sample in data):
        warn("YOLO has no crowd or difficult flag, so those boxes become ordinary ones")
    with exporting(format, output, classes, {sample.split for sample in data}) as write:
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

    def __init__(self, root: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> None:
        """Images with none of `suffixes` become PNG."""
        self._root, self._suffixes, self._stems = root, suffixes, UniqueNames()

    def copy(self, record: Record, folder: str) -> Path:
        as_it_is = record.sample.name and Path(record.name).suffix.lower() in self._suffixes
        source = Path(_as_utf8(record.name))
        if not as_it_is:
            source = source.with_suffix(".png") if record.sample.name else Path(f"{source}.png")
        target = self._root / folder / f"{self._stems.claim(source.stem)}{source.suffix}"
        target.parent.mkdir(parents=True, exist_ok=True)
        if as_it_is:
            shutil.copyfile(record.name, target)
        else:
            _save_png(record.sample.image, target)
        return target


def _write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8", "backslashreplace")


def _split_of(split: str | None) -> str:
    """Safe as the name of a file."""
    return re.sub(r"[^\w-]", "_", split or "")


def _as_utf8(name: str) -> str:
    """The bytes of a file's name that are no UTF-8, as in a URL. Reading takes them back."""
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)


def _save_png(image: ImageLike, path: Path) -> None:
    values, alpha, _ = read_raster(image, "rgb", PLAIN)
    if values.dtype.char == "H" and alpha is None:
        from imagecodecs import png_encode

        path.write_bytes(png_encode(np.ascontiguousarray(values, np.uint16), level=1))
    else:
        to_picture(image).save(path, compress_level=1)


@contextmanager
def _coco(target: _Output) -> Iterator[Write]:
    output, classes, alone = target.path, target.classes, target.path.is_file()
    copier = None if alone else _Copier(output)
    documents: dict[Path, Document] = defaultdict(lambda: Document(classes))

    def write(record: Record) -> None:
        sample, size = record.sample, image_size(record.sample.image)
        name = f"images/{copier.copy(record, 'images').name}" if copier else target.path_to(record)
        file = output if alone else output / f"{_split_of(sample.split) or 'annotations'}.json"
        documents[file].add(sample, name, size, record.scores)

    try:
        yield write
    finally:  # After Ctrl-C too.
        for path, document in documents.items():
            _write_text(path, json.dumps(document.content))


@contextmanager
def _voc(target: _Output) -> Iterator[Write]:
    output, classes = target.path, target.classes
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
        splits[_split_of(record.sample.split)].append(f"{image.stem}\n")

    yield write
    for split in filter(None, splits):
        _write_text(output / "ImageSets/Main" / f"{split}.txt", "".join(splits[split]))


@contextmanager
def _yolo(target: _Output) -> Iterator[Write]:
    import yaml

    output, classes, folders = target.path, target.classes, _yolo_folders(target.splits)
    copier = _Copier(output, IMAGE_SUFFIXES - _NOT_IN_ULTRALYTICS)
    numbers = {name: number for number, name in enumerate(classes)}
    settings = _yolo_splits(set(folders.values())) | {"names": dict(enumerate(classes))}
    _write_text(output / "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False))
    _write_text(output / "classes.txt", "".join(f"{' '.join(name.split())}\n" for name in classes))

    def write(record: Record) -> None:
        split, size = folders[record.sample.split], image_size(record.sample.image)
        boxes = clipped(record.sample.boxes, size)
        shares = np.hstack([boxes[:, :2] + sides(boxes) / 2, sides(boxes)]) / np.tile(size, 2)
        lines = [
            f"{numbers[label]} {' '.join(f'{value:.8f}' for value in shares[i])}\n"
            for _, label, i in record.objects()
        ]
        image = copier.copy(record, f"images/{split}")
        _write_text(output / "labels" / split / f"{image.stem}.txt", "".join(lines))

    yield write


def _yolo_folders(splits: Collection[str | None]) -> dict[str | None, str]:
    """None lies within another, since Ultralytics takes all that is below a split's folder."""
    if not any(splits):
        return {None: ""}
    folders = {split: _split_of(split) or "no-split" for split in splits}
    stand_in = next((split for split in ("train", "trainval", None) if split in splits), "train")
    return folders | {stand_in: "train"} if stand_in in splits else folders


def _yolo_splits(folders: set[str]) -> dict[str, Any]:
    """Ultralytics needs `train` and `val`. Test images stand in for neither, if others can."""
    paths = {folder: f"images/{folder}".rstrip("/") for folder in sorted(folders)}
    held = {name: paths.pop(name) for name in ("val", "test") if name in paths}
    others = list(paths.values())
    train = paths.get("train") or (others if len(others) > 1 else next(iter(others), None))
    return {"train": train, "val": train or held.get("test")} | held


@contextmanager
def _csv(target: _Output) -> Iterator[Write]:
    with appending(target.path / "annotations.csv" if target.path.is_dir() else target.path) as add:
        add("filename,width,height,class,xmin,ymin,xmax,ymax,score,iscrowd,difficult,split\r\n")

        def write(record: Record) -> None:
            sample = record.sample
            image = _as_utf8(target.path_to(record)), *image_size(sample.image)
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


@contextmanager
def _geojson(target: _Output) -> Iterator[Write]:
    """A folder gets a file for each image, as QuPath needs."""
    stems, on_maps = UniqueNames(), set()

    def write_to(path: Path, stack: ExitStack) -> Write:
        add, commas = stack.enter_context(appending(path)), chain([""], repeat(","))
        add('{"type": "FeatureCollection", "features": [')
        stack.callback(add, "\n]}\n")

        def write(record: Record) -> None:
            name = _as_utf8(target.path_to(record))
            for some in batched(features_of(record.sample, record.scores, name), 1000):
                add("".join(f"{next(commas)}\n{json.dumps(feature)}" for feature in some))

        return write

    def to_its_own(record: Record) -> None:
        name = Path(_as_utf8(record.name))
        stem = stems.claim(name.stem if record.sample.name else name.name)
        with ExitStack() as stack:
            write_to(target.path / f"{stem}.geojson", stack)(record)

    def to_the_one(record: Record) -> None:
        on_maps.add(georeference_of(record.sample.image) is not None)
        if len(on_maps) > 1:
            raise PartwiseError(
                f"{target.final}: cannot hold both images that are georeferenced and others; "
                "name a folder, for a file for each"
            )
        add(record)

    with ExitStack() as stack:
        if target.path.is_dir():
            yield to_its_own
        else:
            add = write_to(target.path, stack)
            yield to_the_one


_WRITERS = {"coco": _coco, "voc": _voc, "yolo": _yolo, "csv": _csv, "geojson": _geojson}
