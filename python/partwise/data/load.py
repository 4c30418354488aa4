"""Reading a data set: its format, its split, its images, and what is doubtful in it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from partwise.data.audit import audit, leaked_copies
from partwise.data.class_folders import LabelledImages
from partwise.data.dataset import Dataset
from partwise.data.doubts import Doubt, warn_of
from partwise.data.folder_labels import read_class_folders
from partwise.data.folders import visible_files
from partwise.data.formats import FORMATS
from partwise.data.formats.entry import Folder, Format
from partwise.data.framing import FRAMES
from partwise.data.gathering import Gatherer
from partwise.data.images import Reading
from partwise.data.locate import ImageFinder, image_folders
from partwise.data.photos import original_of
from partwise.data.splits import (
    TEST_SPLITS,
    choose_split,
    find_splits,
)
from partwise.data.unannotated import unannotated
from partwise.errors import PartwiseError, listing, require_choice, require_positive
from partwise.files import PathLike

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
        data = read_class_folders(source, folder, split, prefer)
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
    what = "has images that are in no split, and so are left out"
    folder.doubts.extend(Doubt(str(one.file), what) for one in entries if name and not one.split)
    held = {
        original_of(n) for own in TEST_SPLITS for i in splits.get(own, []) for n in entries[i].names
    }
    samples = gatherer.samples(wanted)
    if whole or len(folder.files) > 1:
        samples += unannotated(entries, samples, gatherer, chosen, folder, name)
    if not samples:
        raise PartwiseError(
            f"{source}: holds no annotations of any image that can be found and read; "
            "name the folder of the images with --images"
        )
    folder.doubts.extend(audit(samples, folder))
    leaked = leaked_copies(
        [one.image for one in samples], [one.split for one in samples], held, folder
    )
    kept = [one for one, out in zip(samples, leaked, strict=True) if not (out and name)]
    return Dataset(kept, str(source), name, format=chosen.name)
