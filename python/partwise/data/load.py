"""Reading a data set: its format, its split, its images, and what is doubtful in it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from partwise._util.files import PathLike, as_path
from partwise.data.audit import audit, leaked_copies
from partwise.data.class_folders import LabelledImages
from partwise.data.dataset import Dataset
from partwise.data.doubts import NO_SPLIT, warn_of
from partwise.data.folder_labels import read_class_folders
from partwise.data.formats.entry import Entry, Folder, Format
from partwise.data.framing import FRAMES
from partwise.data.gathering import Gatherer
from partwise.data.locate import ImageFinder, image_folders
from partwise.data.maps import placed_on_images
from partwise.data.recognise import recognise
from partwise.data.renaming import checked_renames, rename_entries
from partwise.data.split_names import TEST_SPLITS, choose_split
from partwise.data.splits import find_splits, main_splits
from partwise.data.unannotated import unannotated
from partwise.errors import PartwiseError, require_choice, require_positive
from partwise.images.photos import original_of
from partwise.images.pixels import ReadOptions


def load_dataset(
    path: PathLike,
    *,
    images: PathLike | None = None,
    split: str | None = None,
    prefer: Sequence[str] = (),
    format: str | None = None,
    rename: Mapping[str, str] | None = None,
    group: str | None = None,
    boxes_on: str | None = None,
    point_size: float | None = None,
    skip_missing: bool = False,
    channel: int | None = None,
    page: int | None = None,
) -> Dataset | LabelledImages:
    """Read an annotation file or a folder of them as a `Dataset`; or a folder with one folder of
    images for each class, or a table of their classes, as `LabelledImages`.

    images : the folder of the images, where they are not found beside the annotations.
    split : the part to read. Without it, the first of `prefer` that exists is read, or else all.
    format : which to read, where a folder holds several.
    rename : a new name for some of the classes. Those that get one name are merged.
    group : a regular expression, such as "slide[0-9]+". Images in whose paths it finds the same
        stay on one side of every fold and of `split`.
    boxes_on : whether boxes were drawn on the "upright" image, on the "stored" one before its EXIF
        rotation, or on one of the "recorded" size. By default the recorded size tells.
    point_size : the side of the box that an object marked by a dot gets. By default,
        training chooses it.
    skip_missing : leave out images that are missing or unreadable, in place of stopping.
    channel, page : the plane of each image that a model is to take, counted from 0.
    """
    source, plane, renames = (
        as_path("path", path),
        ReadOptions(channel, page),
        checked_renames(rename),
    )
    if not source.exists():
        raise PartwiseError(f"{source}: no such file or folder; check the path")
    if images is not None and not as_path("images", images).is_dir():
        raise PartwiseError(f"{images}: no such folder of images; check the path")
    if boxes_on is not None:
        require_choice("boxes_on", boxes_on, FRAMES)
    if point_size is not None:
        require_positive("point_size", point_size)
    folder, chosen, files = recognise(source, format)
    data: Dataset | LabelledImages
    if chosen is None:
        data = read_class_folders(source, folder, split, prefer, renames, format is not None)
    else:
        entries = list(chosen.read(files, folder))
        rename_entries(source, entries, renames)
        finder = ImageFinder([Path(images)] if images is not None else image_folders(folder.root))
        entries = placed_on_images(entries, finder, folder)
        gatherer = Gatherer(finder, folder.doubts, boxes_on, point_size, skip_missing)
        data = _gathered(source, folder, chosen, entries, gatherer, split, prefer)
    warn_of(folder.doubts)
    return replace(data, reading=plane, group=group, doubts=folder.doubts)


def _gathered(
    source: Path,
    folder: Folder,
    chosen: Format,
    entries: list[Entry],
    gatherer: Gatherer,
    split: str | None,
    prefer: Sequence[str],
) -> Dataset | LabelledImages:
    whole = not chosen.file_for_each_image
    splits = find_splits(entries, folder, whole and source.is_dir())
    name, main = choose_split(source, splits, split, prefer), main_splits(splits)
    for entry in (entry for entry in entries if splits and entry not in main):
        image = next(filter(None, entry.names), "") if whole else entry.file
        folder.doubt(image, NO_SPLIT if name else "is in no split", serious=bool(name))
    held = [entry for own in TEST_SPLITS for entry in splits.get(own, [])]
    if any(main[entry] == "train" for entry in held):
        what = "its training images are in its validation or test split too"
        folder.doubt(source, what, serious=name in TEST_SPLITS)
    wanted = {entry: name or main.get(entry) for entry in (splits[name] if name else entries)}
    samples = gatherer.samples(wanted)
    if whole or len(folder.files) > 1:
        samples += unannotated(entries, samples, gatherer, chosen, folder, name)
    if not samples:
        raise PartwiseError(
            f"{source}: holds no annotations of any image that can be found and read; "
            "name the folder of the images with --images"
        )
    originals = {original_of(n) for entry in held if main[entry] != "train" for n in entry.names}
    leaked = leaked_copies(
        [one.image for one in samples], [one.split for one in samples], originals, folder
    )
    kept = [one for one, out in zip(samples, leaked, strict=True) if not (out and name)]
    if not any(entry.tag for entry in entries):
        folder.doubts.extend(audit(samples, folder))
        point_size = gatherer.point_size
        return Dataset(kept, str(source), name, format=chosen.name, point_size=point_size)
    return LabelledImages(
        [one.image for one in kept],
        np.array([one.labels[0] for one in kept]),
        str(source),
        name,
        format=chosen.name,
        splits=[one.split for one in kept],
    )
