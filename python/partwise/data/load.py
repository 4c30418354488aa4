"""Reading a data set: its format, its split, its images, and what is doubtful in it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from partwise.data.audit import audit
from partwise.data.class_folders import LabelledImages, label_by_folder
from partwise.data.dataset import Dataset, Sample
from partwise.data.doubts import Doubt, warn_of
from partwise.data.folders import is_image, visible_files
from partwise.data.formats import FORMATS
from partwise.data.formats.entry import Entry, Folder, Format
from partwise.data.framing import FRAMES
from partwise.data.gathering import Gatherer
from partwise.data.images import Reading
from partwise.data.locate import ImageFinder, image_folders, stem_of
from partwise.data.photos import original_of
from partwise.data.splits import (
    SPLITS,
    TEST_SPLITS,
    choose_split,
    find_splits,
    listed_splits,
    spelt,
)
from partwise.errors import PartwiseError, listing, require_choice, require_positive
from partwise.files import PathLike

_LEAKED = "is a copy of a photo in the test or validation split, so training leaves it out"
_BY_SUFFIX = {".json": "coco", ".csv": "csv", ".tsv": "csv"}


def load_dataset(
    path: PathLike,
    *,
    images: PathLike | None = None,
    split: str | None = None,
    prefer: Sequence[str] = (),
    format: str | None = None,
    boxes_on: str | None = None,
    point_size: float | None = None,
    skip_missing: bool = False,
    channel: int | None = None,
    page: int | None = None,
) -> Any:
    """Read an annotation file or a folder of them as a `Dataset`; or a folder with one folder of
    images for each class, as `LabelledImages`.

    images : the folder of the images, where they are not found beside the annotations.
    split : the part to read. Without it, the first of `prefer` that exists is read, or else all.
    format : which to read, where a folder holds several.
    boxes_on : whether boxes were drawn on the "upright" image, on the "stored" one before its EXIF
        rotation, or on one of the "recorded" size. By default the recorded size tells.
    point_size : the side of the box that an object marked by a dot gets.
    skip_missing : leave out images that are missing or unreadable, in place of stopping.
    channel, page : the plane of each image that a model is to take, counted from 0.
    """
    source, plane = Path(path), Reading(channel, page)
    if not source.exists():
        raise PartwiseError(f"{source}: no such file or folder; check the path")
    if images is not None and not Path(images).is_dir():
        raise PartwiseError(f"{images}: no such folder of images; check the path")
    if boxes_on is not None:
        require_choice("boxes_on", boxes_on, FRAMES)
    if point_size is not None:
        require_positive("point_size", point_size)
    folder, chosen, files = _recognise(source, format)
    data: Dataset | LabelledImages
    if chosen is None:
        data = _load_class_folders(source, folder, split, prefer)
    else:
        finder = ImageFinder([Path(images)] if images is not None else image_folders(folder.root))
        gatherer = Gatherer(finder, folder.doubts, boxes_on, point_size, skip_missing)
        data = _load_boxes(source, folder, chosen, files, gatherer, split, prefer)
    warn_of(folder.doubts)
    return replace(data, reading=plane, doubts=folder.doubts)


def _recognise(source: Path, name: str | None) -> tuple[Folder, Format | None, list[Path]]:
    if name is not None:
        require_choice("format", name := name.lower(), FORMATS)
    if source.is_dir():
        folder = Folder(source, visible_files(source), [])
    elif source.suffix.lower() in (".yaml", ".yml", ".data", ".names"):
        return _recognise(source.parent, "yolo")
    else:
        folder = Folder(source.parent, [source], [])
    formats = [FORMATS[name]] if name else list(FORMATS.values())
    found = {one.name: files for one in formats if (files := one.find(folder))}
    if (
        not found
        and not source.is_dir()
        and (name := name or _BY_SUFFIX.get(source.suffix.lower()))
    ):
        found = {name: [source]}  # Its reader can say what is wrong with it.
    if not found and (name or not source.is_dir()):
        raise PartwiseError(
            f"{source}: holds no annotations in {listing(one.name for one in formats)}"
        )
    if not found:
        return folder, None, []
    best = max(found, key=lambda one: (one in ("coco", "voc"), len(found[one])))
    if len(found) > 1:
        what = f"holds {listing(found)}, of which {best} is read; --format chooses another"
        folder.doubts.append(Doubt(str(source), what))
    return folder, FORMATS[best], found[best]


def _load_boxes(
    source: Path,
    folder: Folder,
    chosen: Format,
    files: list[Path],
    gatherer: Gatherer,
    split: str | None,
    prefer: Sequence[str],
) -> Dataset:
    whole = not chosen.file_for_each_image
    entries = list(chosen.read(files, folder))
    splits = find_splits(entries, folder, whole and source.is_dir())
    name = choose_split(source, splits, split, prefer)
    for own in sorted(splits, key=lambda own: own != "trainval"):
        for index in splits[own]:
            entries[index].split = own
    wanted = entries if name is None else [replace(entries[i], split=name) for i in splits[name]]
    held = {
        original_of(n) for own in TEST_SPLITS for i in splits.get(own, []) for n in entries[i].names
    }
    samples = gatherer.samples(wanted)
    if whole or len(folder.files) > 1:
        samples += _unannotated(entries, samples, gatherer, chosen, folder, name)
    if not samples:
        raise PartwiseError(
            f"{source}: holds no annotations of any image that can be found and read; "
            "name the folder of the images with --images"
        )
    folder.doubts.extend(audit(samples, folder))
    leaked = _leaked([one.image for one in samples], [one.split for one in samples], held, folder)
    kept = [one for one, out in zip(samples, leaked, strict=True) if not (out and name)]
    return Dataset(kept, str(source), name, format=chosen.name)


def _leaked(
    images: Sequence[object], splits: Sequence[str | None], held: set[str | None], folder: Folder
) -> list[bool]:
    """Whether each image is a training copy of a photo that is held out."""
    leaked = [
        split == "train" and (original := original_of(image)) is not None and original in held
        for image, split in zip(images, splits, strict=True)
    ]
    folder.doubts.extend(
        Doubt(str(i), _LEAKED) for i, out in zip(images, leaked, strict=True) if out
    )
    return leaked


def _unannotated(
    entries: list[Entry],
    samples: list[Sample],
    gatherer: Gatherer,
    chosen: Format,
    folder: Folder,
    split: str | None,
) -> list[Sample]:
    """Images beside the annotated ones that no file names: background in YOLO, else left out."""
    splits = {Path(one.name).absolute().parent: one.split for one in samples if one.name}
    used = {Path(one.name).absolute() for one in samples}
    taken = {stem_of(one.name) for one in samples}
    elsewhere = {stem_of(name) for entry in entries for name in entry.names} - taken
    shared_folders = chosen.name != "yolo" or bool(listed_splits(entries, folder))
    others = [
        image
        for image in gatherer.finder.images
        if image.absolute().parent in splits
        and image.absolute() not in used
        and not (shared_folders and stem_of(image.name) in elsewhere)
    ]
    if chosen.name == "yolo":
        what = "has no label file, which in YOLO means that it holds no objects"
        folder.doubts.extend(Doubt(str(image), what, serious=False) for image in others)
        owners = {image: splits[image.absolute().parent] for image in others}
        if shared_folders:
            blanks = [Entry(entries[0].file.with_name(f"{image.stem}.txt"), []) for image in others]
            listed = listed_splits(blanks, folder).items()
            owners = dict.fromkeys(others) | {others[i]: own for own, some in listed for i in some}
        return [
            replace(Sample.of(image, []), split=own)
            for image, own in owners.items()
            if split in (None, own)
        ]
    # One file of a split does not name the other splits' images.
    serious = len(folder.files) > 1
    folder.doubts.extend(
        Doubt(str(i), "has no annotation, so it is left out", serious) for i in others
    )
    return []


def _load_class_folders(
    source: Path, folder: Folder, split: str | None, prefer: Sequence[str]
) -> LabelledImages:
    files = list(filter(is_image, folder.files))
    places = [file.relative_to(source).parts for file in files]
    # A class may be called "train"; a split has folders in it.
    flat = {place[0] for place in places if len(place) == 2}
    nested = sorted({place[0] for place in places if len(place) > 2} - flat)
    splits = {spelt(top): source / top for top in nested if spelt(top) in SPLITS}
    name = choose_split(source, splits, split, prefer)
    roots = [splits[name]] if name else list(splits.values()) or [source]
    labels = {file: label for root in roots for file, label in label_by_folder(files, root).items()}
    if not labels or {label.lower() for label in labels.values()} <= {"images", "jpegimages"}:
        raise PartwiseError(
            f"{source}: holds no annotations in {listing(FORMATS)}, and no folders of images by "
            "class; to see why a file is not read, name it in place of its folder"
        )
    if not splits:
        what = "is in no class's folder, so it is left out"
        folder.doubts.extend(Doubt(str(file), what) for file in files if file not in labels)
    if name == "train":
        tests = [splits[own] for own in TEST_SPLITS if own in splits]
        held = {original_of(file) for file in files if any(map(file.is_relative_to, tests))}
        leaked = _leaked(list(labels), [name] * len(labels), held, folder)
        labels = dict(pair for pair, out in zip(labels.items(), leaked, strict=True) if not out)
    return LabelledImages(list(labels), np.array(list(labels.values())), str(source), name)
