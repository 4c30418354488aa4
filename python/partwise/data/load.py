"""Recognising a data set's format and splits."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from partwise.data.class_folders import LabelledImages, label_by_folder
from partwise.data.coco import read_coco
from partwise.data.dataset import Dataset
from partwise.data.images import image_files, visible_files
from partwise.data.locate import ImageFinder
from partwise.data.voc import read_voc
from partwise.errors import PartwiseError, counted, listing, warn
from partwise.files import PathLike

TRAINING_SPLITS = ("train", "trainval")
TEST_SPLITS = ("test", "val")
_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_READERS = {".json": read_coco, ".xml": read_voc}


def load_dataset(
    path: PathLike,
    *,
    images: PathLike | None = None,
    split: str | None = None,
    prefer: Sequence[str] = (),
) -> Any:
    """Read a COCO file, a Pascal VOC file, or a folder of either, as a `Dataset`; or a
    folder with one folder of images for each class, as `LabelledImages`.

    `images` is the folder of the images, where they are not found beside the annotations. `split`
    names the part to read. Without it, the first of `prefer` that exists is read, or else all.
    """
    source = Path(path)
    if not source.exists():
        raise PartwiseError(f"{source}: no such file or folder; check the path")
    if images is not None and not Path(images).is_dir():
        raise PartwiseError(f"{images}: no such folder of images; check the path")
    files = _annotation_files(source)
    if not files and source.is_dir():
        return _load_class_folders(source, split, prefer)
    splits = _splits(source, files) if source.is_dir() else {}
    name = _choose_split(source, splits, split, prefer)
    finder = ImageFinder([Path(images)] if images is not None else _image_folders(source))
    samples = [
        sample
        for file in (files if name is None else splits[name])
        for sample in _READERS[file.suffix.lower()](file, finder)
    ]
    if not samples:
        raise PartwiseError(f"{source}: holds no COCO or Pascal VOC annotations of any image")
    return Dataset(samples, str(source), name)


def _choose_split(
    source: Path, splits: Collection[str], split: str | None, prefer: Sequence[str]
) -> str | None:
    name = (
        next((name for name in prefer if name in splits), None) if split is None else _spelt(split)
    )
    if name is not None and name not in splits:
        choices = f"choose among {listing(splits)}" if splits else "it has no splits"
        raise PartwiseError(f"{source}: has no split {split!r}; {choices}")
    if name is None and prefer and len(splits) > 1:
        raise PartwiseError(f"{source}: has the splits {listing(splits)}; choose one with --split")
    return name


def _load_class_folders(source: Path, split: str | None, prefer: Sequence[str]) -> LabelledImages:
    files = image_files(source)
    places = [file.relative_to(source).parts for file in files]
    # A class may be called "train"; a split has folders in it.
    flat = {place[0] for place in places if len(place) == 2}
    nested = sorted({place[0] for place in places if len(place) > 2} - flat)
    splits = {
        _spelt(top): source / top for top in nested if _spelt(top) in TRAINING_SPLITS + TEST_SPLITS
    }
    name = _choose_split(source, splits, split, prefer)
    roots = [splits[name]] if name else list(splits.values()) or [source]
    labels = {file: label for root in roots for file, label in label_by_folder(files, root).items()}
    if not labels or {label.lower() for label in labels.values()} <= {"images", "jpegimages"}:
        raise PartwiseError(
            f"{source}: holds no COCO or Pascal VOC annotations, and no folders of images by class"
        )
    if not splits and len(labels) < len(files):
        warn(
            f"{source}: left out {counted(len(files) - len(labels), 'image')} in no class's folder"
        )
    return LabelledImages(list(labels), np.array(list(labels.values())), str(source), name)


def _annotation_files(source: Path) -> list[Path]:
    """Folders often hold stray files of settings or credits, which are passed over."""
    if not source.is_dir():
        return [source] if source.suffix.lower() in _READERS else []

    def marked(file: Path, mark: bytes) -> bool:
        return mark in file.read_bytes().replace(b"\0", b"")

    files = visible_files(source)
    coco = [file for file in files if file.suffix.lower() == ".json" and marked(file, b'"images"')]
    voc = [file for file in files if file.suffix.lower() == ".xml"]
    return max(coco, voc if any(marked(file, b"<annotation") for file in voc) else [], key=len)


def _image_folders(source: Path) -> list[Path]:
    folder = source if source.is_dir() else source.parent
    above = folder.absolute().parent
    beside = [above / name for name in ("images", "JPEGImages") if (above / name).is_dir()]
    return [folder, above] if "annotation" in folder.absolute().name.lower() else [folder, *beside]


def _spelt(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name.lower())


def _splits(source: Path, files: list[Path]) -> dict[str, list[Path]]:
    """From a devkit's lists, or else from the names of folders and of COCO files."""
    splits: dict[str, list[Path]] = defaultdict(list)
    for names in sorted(source.glob("**/ImageSets/Main/*.txt")):
        if "_" not in names.stem:
            stems = set(map(str.strip, names.read_text("utf-8-sig", "replace").splitlines()))
            splits[_spelt(names.stem)] += [
                file for file in files if file.stem in stems and names.parents[2] in file.parents
            ]
    if not splits:
        for file in files:
            place = file.relative_to(source)
            words = re.findall(
                "[a-z]+", str(place if file.suffix == ".json" else place.parent).lower()
            )
            known = [word for word in map(_spelt, words) if word in TRAINING_SPLITS + TEST_SPLITS]
            if known:
                splits[known[-1]].append(file)
    return {name: members for name, members in splits.items() if members}
