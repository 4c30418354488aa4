"""YOLO, as Darknet and Ultralytics lay it out: a text file for each image, and the names apart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from partwise.data.doubts import Doubt
from partwise.data.folders import is_image
from partwise.data.formats.entry import (
    Corners,
    Entry,
    Folder,
    Format,
    around,
    bounds,
    number,
    reading,
)
from partwise.data.formats.parsing import read_lines, read_text, read_yaml, start_of
from partwise.errors import PartwiseError, counted, listing

_LABEL_LINE = re.compile(rb"^\W{0,8}\d+(?:\.0*)?(?:[ \t,;]+-?[\d.][\d.eE-]*){4}", re.MULTILINE)
_NAME_LISTS = ("classes.txt", "labels.txt", "obj.names", "_darknet.labels")


@dataclass
class _Settings:
    file: Path | None = None
    names: dict[int, str] = field(default_factory=dict)
    keypoints: bool = False
    splits: dict[str, Any] = field(default_factory=dict)


def _find(folder: Folder) -> list[Path]:
    """Files of label lines, and any others beside them that are named after an image."""
    texts = [file for file in folder.ending_in(".txt") if file.name.lower() not in _NAME_LISTS]
    starts = {file: start_of(file, 200) for file in texts}
    labels = {file for file, start in starts.items() if _LABEL_LINE.match(start)}
    folders = {file.parent for file in labels}
    stems = {file.stem.casefold() for file in folder.files if is_image(file)}
    return [
        file
        for file in texts
        if file in labels
        or (file.parent in folders and file.stem.casefold() in stems)
        or (labels and "labels" in file.parts and not starts[file].strip())
    ]


def _read(files: list[Path], folder: Folder) -> Iterator[Entry]:
    by_folder = {place: _settings_for(place, folder) for place in {file.parent for file in files}}
    places = {place: _split_of(place, own) for place, own in by_folder.items()}
    if not all(own.names for own in by_folder.values()):
        what = "has no data.yaml, classes.txt or .names file, so the classes are called by number"
        folder.doubts.append(Doubt(str(folder.root), what))
    for file in files:
        settings = by_folder[file.parent]
        names = [str(_images_beside(file.parent) / file.stem)]
        entry = Entry(file, names, relative=True, split=places[file.parent])
        for index, line in enumerate(map(str.strip, read_text(file).split("\n")), 1):
            if line and not line.startswith("#"):
                with reading(file, f"line {index}"):
                    entry.add(*_object(line, settings))
        yield entry


def _images_beside(labels: Path) -> Path:
    parts = list(labels.absolute().parts)
    if places := [i for i, part in enumerate(parts) if part.lower() == "labels"]:
        parts[places[-1]] = "images"
    return Path(*parts)


def _object(line: str, settings: _Settings) -> tuple[Corners, str]:
    # Beside decimal points, commas can only separate.
    words = re.split(r"[\s;,]+" if "." in line else r"[\s;]+", line.rstrip(";,"))
    label, values = number(words[0], "the class"), [number(word) for word in words[1:]]
    if settings.keypoints or len(values) in (5, 9):  # The last of 5 or 9 is a confidence.
        values = values[: 8 if len(values) == 9 and not settings.keypoints else 4]
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"it has {len(values)} numbers after the class, and so no box or polygon")
    if not all(abs(value) <= 2 for value in values):
        raise ValueError("YOLO's coordinates are shares of the image's sides, from 0 to 1")
    if not label.is_integer() or label < 0:
        raise ValueError(f"the class is {words[0]}, not a whole number from 0")
    if settings.file and int(label) not in settings.names:
        known = f"{counted(len(settings.names), 'class')} ({listing(settings.names)})"
        raise ValueError(f"class {label:.0f} is not in {settings.file.name}, which names {known}")
    x, y, width, height = values[:4]
    corners = around(x, y, width / 2, height / 2) if len(values) == 4 else bounds(values)
    return corners, settings.names.get(int(label), f"{label:.0f}")


def _settings_for(labels: Path, folder: Folder) -> _Settings:
    """The nearest, up to the root; or further up, where the root is a split or its labels."""
    root = folder.root.absolute()
    inside = [
        place
        for place in (labels.absolute(), *labels.absolute().parents)
        if place.is_relative_to(root)
    ]
    for place in [*inside, *root.parents[:2]]:
        files = sorted(file for file in place.glob("[!.]*") if file.is_file())
        for file in files:
            if file.suffix.lower() in (".yaml", ".yml") and b"names" in start_of(file, 1 << 16):
                with reading(file):
                    if (settings := _from_yaml(file)).names:
                        return settings
        for file in files:
            if file.name.lower() in _NAME_LISTS or file.suffix.lower() == ".names":
                return _Settings(file, dict(enumerate(read_lines(file))))
    return _Settings()


def _from_yaml(file: Path) -> _Settings:
    document = read_yaml(file)
    names = document.get("names") if isinstance(document, dict) else None
    if not isinstance(names, list | dict):
        return _Settings()
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if not all(isinstance(name, str) for _, name in pairs):
        raise PartwiseError(f"{file}: its names must be a list of class names; correct it")
    splits = {name: document[name] for name in ("train", "test", "val") if document.get(name)}
    return _Settings(file, {int(i): name for i, name in pairs}, "kpt_shape" in document, splits)


def _split_of(labels: Path, settings: _Settings) -> str | None:
    """The split whose path ends as this folder's does; its start is often another computer's."""
    own = [part for part in labels.absolute().parts if part.lower() not in ("images", "labels")]
    for name, paths in settings.splits.items():
        for path in paths if isinstance(paths, list) else [paths]:
            parts = PurePosixPath(path.replace("\\", "/")).parts if isinstance(path, str) else ()
            if [part for part in parts if part.lower() != "images"][-1:] == own[-1:]:
                return name
    return None


FORMAT = Format("yolo", _find, _read, file_for_each_image=True)
