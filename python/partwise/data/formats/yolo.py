"""YOLO, as Darknet and Ultralytics lay it out: a text file for each image, and the names apart."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from partwise.data.doubts import NO_SPLIT
from partwise.data.folders import is_image
from partwise.data.formats.entry import Entry, Folder, Format, reading
from partwise.data.formats.parsing import read_lines, start_of
from partwise.data.formats.ultralytics import Settings, read_settings, settings_in, swapped
from partwise.data.formats.yolo_rows import Row, corners_of, layout_of, read_rows
from partwise.errors import counted, listing

_CLASS, _FRACTION = rb"\W{0,8}\d+(?:\.0*)?", rb"-?(?:[01](?:[.,]\d*)?|\.\d+|[\d.]+[eE]-\d+)(?!\d)"
_LABEL_LINE = re.compile(_CLASS + rb"(?:[ \t,;]+" + _FRACTION + rb"){4}")
_LINE_IN_PIXELS = re.compile(_CLASS + rb"(?:[ \t,;]+-?[\d.]+){4}[ \t,;]*(?:[\r\n]|$)")
_NAME_LISTS = ("classes.txt", "labels.txt", "obj.names", "_darknet.labels")
YAML_SUFFIXES = (".yaml", ".yml")
BACKGROUND = "has no label file, which in YOLO means that it holds no objects"


def _find(folder: Folder) -> list[Path]:
    """Files of label lines, and any others beside them that are named after an image."""
    texts = [file for file in folder.ending_in(".txt") if file.name.lower() not in _NAME_LISTS]
    starts = {file: start_of(file, 200) for file in texts}
    stems = {file.stem.casefold() for file in folder.files if is_image(file)}
    named = {file for file in texts if file.stem.casefold() in stems}
    labels = {
        file
        for file, start in starts.items()
        if _LABEL_LINE.match(start) or (file in named and _LINE_IN_PIXELS.match(start))
    }
    if not labels:
        elsewhere = [file for own in _descriptions(folder) for file in own.listed if file.is_file()]
        return elsewhere or ([] if any(starts[file].strip() for file in named) else sorted(named))
    folders = {file.parent for file in labels}
    return [
        file
        for file in texts
        if file in labels
        or (file.parent in folders and file in named)
        or ("labels" in file.parts and not starts[file].strip())
    ]


def _read(files: list[Path], folder: Folder) -> Iterator[Entry]:
    entries = list(_entries(files, folder))
    rows = [read_rows(entry.file) if entry.file.is_file() else [] for entry, _ in entries]
    if not any(rows):
        folder.doubt(folder.root, "every label file is empty, so there are no boxes to learn from")
    elif not all(settings.names for _, settings in entries):
        what = "has no data.yaml, classes.txt or .names file that names the classes"
        folder.doubt(folder.root, f"{what}, so they are called by number")
    box_first, doubt = layout_of([row for own in rows for row in own])
    if doubt and not any(settings.keypoint_values for _, settings in entries):
        folder.doubt(folder.root, doubt)
    for (entry, settings), own in zip(entries, rows, strict=True):
        for row in own:
            with reading(entry.file, f"line {row.line}"):
                box = corners_of(row, box_first or settings.keypoint_values > 0)
                entry.add(box, _name_of(row, settings))
        yield entry


def _entries(files: list[Path], folder: Folder) -> Iterator[tuple[Entry, Settings]]:
    """First the images that a data.yaml lists, and then the other label files."""
    others, images = {_key(file): file for file in files}, set()
    descriptions = _descriptions(folder)
    for settings in descriptions:
        for label, entry in _listed_entries(settings, folder):
            if entry.names[0] not in images:
                images.add(entry.names[0])
                others.pop(_key(label), None)
                yield entry, settings
    if folder.settings and images:  # Other files may have other classes.
        listed = {_key(Path(name)) for name in images}
        for image in filter(is_image, folder.files):
            if not {_key(image), _key(image.with_suffix(""))} & listed:
                folder.doubt(image, NO_SPLIT)
        return
    nearest = _settings_finder(folder, descriptions)
    for file in others.values():
        yield Entry(file, [_image_of(file)], relative=True), nearest(file.parent.absolute())


def _listed_entries(settings: Settings, folder: Folder) -> Iterator[tuple[Path, Entry]]:
    listed = {
        label: one
        for label, one in settings.listed.items()
        if label.name.lower() not in _NAME_LISTS
        and (
            _is_within(settings.file, folder)
            or _is_within(label, folder)
            or _is_within(one.image, folder)
        )
    }
    present = {label for label in listed if label.is_file()}
    labelled_splits = {split for label in present for split in listed[label].splits}
    for name in settings.missing:
        folder.doubt(folder.root / name, f"is listed in {settings.file}, but is not there")
    for label, one in listed.items():
        if label not in present and not labelled_splits.intersection(one.splits):
            folder.doubt(one.image, "is in a split without any label file, so it is left out")
            continue
        if label not in present:
            folder.doubt(one.image, BACKGROUND, serious=False)
        name = _key(one.image) if one.image else _image_of(label)
        yield label, Entry(label, [name], relative=True, splits=one.splits)


def _descriptions(folder: Folder) -> list[Settings]:
    """The data.yaml that was named; or those in the folder; or one above it, if it is a split."""
    if folder.settings:
        named = folder.settings.suffix.lower() in YAML_SUFFIXES
        return [read_settings(folder.settings)] if named else []
    inside = sorted({file.parent for file in folder.ending_in(*YAML_SUFFIXES)})
    found = [own for place in inside if (own := settings_in(place)).file]
    if found or not folder.ending_in(".txt") or len(folder.files) == 1:
        return found
    above = (settings_in(place) for place in folder.root.absolute().parents[:2])
    return next(([own] for own in above if own.file), [])


def _settings_finder(folder: Folder, descriptions: list[Settings]) -> Callable[[Path], Settings]:
    """The nearest up to the root; or further up, where the root is a split or its labels."""
    root, named = folder.root.absolute(), folder.settings
    if named and (named.suffix.lower() == ".names" or descriptions):
        chosen = descriptions[0] if descriptions else _from_list(named)
        if chosen.names:
            return lambda _: chosen

    @cache
    def nearest(place: Path) -> Settings:
        if (settings := settings_in(place)).names:
            return settings
        for file in sorted(place.glob("[!.]*")):
            is_list = file.name.lower() in _NAME_LISTS or file.suffix.lower() == ".names"
            if is_list and file.is_file() and (settings := _from_list(file)).names:
                return settings
        if place.parent != place and len(place.parts) > len(root.parts) - 2:
            return nearest(place.parent)
        return descriptions[0] if len(descriptions) == 1 else Settings()

    return nearest


def _from_list(file: Path) -> Settings:
    return Settings(file, dict(enumerate(read_lines(file))))


def _name_of(row: Row, settings: Settings) -> str:
    if settings.file and settings.names and row.label not in settings.names:
        known = f"{counted(len(settings.names), 'class')} ({listing(settings.names)})"
        raise ValueError(f"class {row.label} is not in {settings.file.name}, which names {known}")
    return settings.names.get(row.label, str(row.label))


def _image_of(label: Path) -> str:
    return _key(swapped(label.parent, "labels", "images") / label.stem)


def _is_within(path: Path | None, folder: Folder) -> bool:
    if path is None or folder.settings:
        return path is not None
    return _key(path).startswith(os.path.join(_key(folder.root), ""))  # noqa: PTH118


def _key(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100


FORMAT = Format("yolo", _find, _read, file_for_each_image=True)
