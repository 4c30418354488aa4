"""Recognising a data set's format and splits."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from partwise.data.coco import read_coco
from partwise.data.dataset import Dataset
from partwise.data.images import visible_files
from partwise.data.locate import ImageFinder
from partwise.data.voc import read_voc
from partwise.errors import PartwiseError, listing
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
) -> Dataset:
    """Read a COCO file, a Pascal VOC file, or a folder of either.

    `images` is the folder of the images, where they are not found beside the annotations. `split`
    names the part to read. Without it, the first of `prefer` that exists is read, or else all.
    """
    source = Path(path)
    if not source.exists():
        raise PartwiseError(f"{source}: no such file or folder; check the path")
    if images is not None and not Path(images).is_dir():
        raise PartwiseError(f"{images}: no such folder of images; check the path")
    files = _annotation_files(source)
    splits = _splits(source, files) if source.is_dir() else {}
    name = (
        next((name for name in prefer if name in splits), None) if split is None else _spelt(split)
    )
    if name is not None and name not in splits:
        choices = f"choose among {listing(splits)}" if splits else "it has no splits"
        raise PartwiseError(f"{source}: has no split {split!r}; {choices}")
    if name is None and prefer and len(splits) > 1:
        raise PartwiseError(f"{source}: has the splits {listing(splits)}; choose one with --split")
    finder = ImageFinder([Path(images)] if images is not None else _image_folders(source))
    samples = [
        sample
        for file in (files if name is None else splits[name])
        for sample in _READERS[file.suffix.lower()](file, finder)
    ]
    if not samples:
        raise PartwiseError(f"{source}: holds no COCO or Pascal VOC annotations of any image")
    return Dataset(samples, str(source), name)


def _annotation_files(source: Path) -> list[Path]:
    files = visible_files(source) if source.is_dir() else [source]
    by_suffix = {suffix: [f for f in files if f.suffix.lower() == suffix] for suffix in _READERS}
    return max(by_suffix.values(), key=len)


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
