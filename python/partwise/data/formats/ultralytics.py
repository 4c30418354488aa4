"""Ultralytics' data.yaml: the names of the classes, and the images of each split."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from partwise.data.folders import image_files, is_image, visible_files
from partwise.data.formats.entry import Folder, reading
from partwise.data.formats.parsing import read_lines, read_yaml
from partwise.data.split_names import SPLITS, spelt, split_in
from partwise.errors import PartwiseError, listing

_USUAL_STEMS = ("data", "dataset")
_MARK = rb"(?:^\W{0,6}|[{,\r\n]\s*\W?)(?:names|nc)\W?\s*:"


@dataclass
class Listed:
    """One image of the splits."""

    image: Path | None
    """None where only its label file is there."""
    splits: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Settings:
    file: Path | None = None
    names: dict[int, str] = field(default_factory=dict)
    keypoint_values: int = 0
    """How many follow each box."""
    root: Path = Path()
    splits: dict[str, list[str]] = field(default_factory=dict)
    """The folders and lists of each, as they are written."""
    missing: list[str] = field(default_factory=list)
    """What `listed` did not find."""

    @cached_property
    def listed(self) -> dict[Path, Listed]:
        """By the path of the label file, which need not exist."""
        found: dict[Path, Listed] = {}
        for split, entries in self.splits.items():
            for entry in entries:
                for label, image in self._members(entry, split):
                    one = found.setdefault(label, Listed(image))
                    one.splits += [split] * (split not in one.splits)
        return found

    def _members(self, entry: str, split: str) -> Iterator[tuple[Path, Path | None]]:
        place = _locate(entry, [self.root]) or _by_last_name(entry, self.root)
        if place is None:
            # Roboflow names a test split whether or not there is one.
            self.missing.extend([entry] * (split != "test"))
        elif place.is_file():
            bases = [place.parent, self.root, self.root / "images"]
            for line in [place.name] if is_image(place) else read_lines(place):
                if image := _locate(line, bases):
                    yield _label_of(image), image if image.exists() else None
                else:
                    self.missing.append(line)
        else:
            yield from ((_label_of(image), image) for image in image_files(place))
            if (twin := swapped(place, "images", "labels")) != place:
                yield from ((file, None) for file in visible_files(twin) if file.suffix == ".txt")


def read_settings(file: Path, folder_first: bool = False) -> Settings:
    """With `folder_first`, data beside the file count before those that its `path` names."""
    document = read_yaml(file)
    if not isinstance(document, dict) or not document.keys() & {"names", "nc"}:
        return Settings()
    with reading(file):
        names = document.get("names") or []
        names = [names] if isinstance(names, str) else names
        pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
        if not all(isinstance(name, str) for _, name in pairs):
            raise PartwiseError(f"{file}: its names must be a list of class names; correct it")
        splits = {
            spelt(key): [value] if isinstance(value, str) else list(map(str, value))
            for key, value in document.items()
            if spelt(key) in SPLITS and value not in (None, "", "null", "~", "None")
        }
        keypoints = math.prod(map(int, document.get("kpt_shape") or [0]))
        root = _root(file, str(document.get("path", "")), splits, folder_first)
        return Settings(file, {int(i): name for i, name in pairs}, keypoints, root, splits)


def settings_in(place: Path) -> Settings:
    """Of the YAML files in one folder, the one that describes its data."""
    files = Folder(place, sorted(place.glob("[!.]*.[yY]*"))).matching(_MARK, ".yaml", ".yml")
    usual = [f for f in files if f.stem.lower() in (*_USUAL_STEMS, place.absolute().name.lower())]
    usual.sort(key=lambda file: file.stem.lower() != "data")
    every = [own for file in usual[:1] or files if (own := read_settings(file, True)).file]
    # A network's own YAML file has `nc` too.
    every = [own for own in every if own.names or own.splits]
    if any((own.names, own.splits) != (every[0].names, every[0].splits) for own in every):
        raise PartwiseError(
            f"{place}: {listing(own.file for own in every)} describe different data; "
            "name the right one in place of the folder"
        )
    return every[0] if every else Settings()


def swapped(path: Path, old: str, new: str) -> Path:
    """With `new` for the last folder called `old`."""
    for whole in (path, path.absolute()):
        parts = list(whole.parts)
        if places := [i for i, part in enumerate(parts) if part.lower() == old]:
            parts[places[-1]] = new.title() if parts[places[-1]].istitle() else new
            return Path(*parts)
    return path


def _label_of(image: Path) -> Path:
    apart, beside = (
        swapped(image, "images", "labels").with_suffix(".txt"),
        image.with_suffix(".txt"),
    )
    return beside if not apart.exists() and beside.exists() else apart


def _root(file: Path, path: str, splits: dict[str, list[str]], folder_first: bool) -> Path:
    """Ultralytics takes `path` from the working folder, or else from its folder of data sets."""
    here, given = file.parent, path.replace("\\", "/")
    starts = [here, here / "..", Path(), here / "datasets", here / "../datasets", Path("datasets")]
    roots = [Path(os.path.normpath(start / given)) for start in starts] if given else []
    entries = [entry for own in splits.values() for entry in own]
    for root in [here, *roots] if folder_first else [*roots, here]:
        if any(_exists(root / entry.replace("\\", "/")) for entry in entries):
            return root
    return here


def _locate(written: str, bases: list[Path]) -> Path | None:
    """As written, or else its longest ending that exists: it may be another computer's."""
    parts = PurePosixPath(written.strip().replace("\\", "/")).parts
    for start in range(max(len(parts), 1)):
        if start and parts[start:] == ("images",) and (".." in parts or split_in(parts[-2])):
            break  # Of a missing test/images, that would be every split's.
        for base in bases:
            if _exists(path := Path(os.path.normpath(base.joinpath(*parts[start:])))):
                return path
    return None


def _by_last_name(written: str, root: Path) -> Path | None:
    """images/NAME for NAME/images, and the other way round."""
    names = [part for part in written.replace("\\", "/").split("/") if part not in ("", "images")]
    places = [place for name in names[-1:] for place in (f"images/{name}", f"{name}/images")]
    return next((root / place for place in places if _exists(root / place)), None)


def _exists(path: Path) -> bool:
    """Or its labels do: the images may lie where --images says."""
    twin = swapped(path, "images", "labels")
    return any(map(os.path.exists, (path, twin.with_suffix(".txt") if is_image(path) else twin)))
