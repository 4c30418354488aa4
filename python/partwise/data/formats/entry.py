"""What a file says of one image, before that image has been found."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from partwise._util.arrays import Array
from partwise.data.doubts import Doubt
from partwise.data.formats.parsing import start_of
from partwise.data.formats.shapes import Corners, bounds
from partwise.data.sample import DEFAULT_LABEL
from partwise.errors import PartwiseError

_START = 1 << 16


class Annotation(NamedTuple):
    corners: Corners
    label: str
    crowd: bool
    difficult: bool


@dataclass(eq=False)
class Entry:
    file: Path
    names: list[str]
    """What the image may be called, the likeliest first."""
    size: tuple[float, float] = (0, 0)
    """As recorded."""
    relative: bool = False
    """Whether the boxes are fractions of the image's sides."""
    calibrated: bool = False
    """Whether they are in ImageJ's units, which are pixels unless the image has a scale."""
    splits: Sequence[str | None] = ()
    """Those that the file puts it in."""
    embedded: Callable[[], bytes] | None = None
    """Gives the image's file, where the annotation holds a copy."""
    tag: str | None = None
    """The class of the whole image, in a data set for classification."""
    finished: Sequence[Corners] | None = None
    rejected: Sequence[Corners] = ()
    """`Sample` explains these two."""
    outlines: list[Array] | None = None
    """For labels in a map's coordinates, each object's points."""
    crs: str | None = None
    """The system of those, if it is not that of the image."""
    objects: list[Annotation] = field(default_factory=list)
    _groups: dict[Hashable, int] = field(default_factory=dict)

    def add(
        self,
        corners: Corners,
        label: object,
        attributes: Mapping[str, Any] | None = None,
        group: Hashable = None,
    ) -> None:
        """`attributes` may hold flags. Shapes of one label and `group` are pieces of one object."""
        if not all(abs(edge) < 1e9 for edge in corners):
            raise ValueError("a box must be four finite numbers")
        name = ("" if label is None else str(label).strip(" \t\r\n\0\xa0")) or DEFAULT_LABEL
        flags = {plain_word(key) for key, value in (attributes or {}).items() if is_set(value)}
        crowd, difficult = bool(flags & {"crowd", "iscrowd"}), bool(flags & {"difficult", "ignore"})
        index = len(self.objects)
        if group is not None and (first := self._groups.setdefault((name, group), index)) < index:
            one = self.objects[first]
            self.objects[first] = Annotation(
                bounds([*one.corners, *corners]),
                name,
                one.crowd or crowd,
                one.difficult or difficult,
            )
        else:
            self.objects.append(Annotation(corners, name, crowd, difficult))


@dataclass(frozen=True)
class Folder:
    """Where a data set lies."""

    root: Path
    files: Sequence[Path]
    doubts: list[Doubt] = field(default_factory=list)
    settings: Path | None = None
    """The data.yaml or list of classes that the user named."""

    @cached_property
    def _suffixes(self) -> list[str]:
        return [file.suffix.lower() for file in self.files]

    def ending_in(self, *suffixes: str) -> list[Path]:
        return [
            file for file, own in zip(self.files, self._suffixes, strict=True) if own in suffixes
        ]

    def matching(self, pattern: bytes, *suffixes: str) -> list[Path]:
        """The files with one of `suffixes` that have `pattern` near their start."""
        search = re.compile(pattern).search
        return [file for file in self.ending_in(*suffixes) if search(start_of(file, _START))]

    def doubt(self, file: object, what: str, serious: bool = True) -> None:
        self.doubts.append(Doubt(str(file), what, serious))


Reader = Callable[[list[Path], Folder], Iterable[Entry]]


@dataclass(frozen=True)
class Format:
    name: str
    find: Callable[[Folder], list[Path]]
    """Its files, among stray ones of settings or credits."""
    read: Reader
    file_for_each_image: bool


def each_file(read: Callable[[Path, Folder], Iterable[Entry]]) -> Reader:
    def read_all(files: list[Path], folder: Folder) -> Iterator[Entry]:
        for file in files:
            with reading(file):
                yield from read(file, folder)

    return read_all


@contextmanager
def reading(file: Path, place: str = "") -> Iterator[None]:
    """Whatever is not as the format says becomes a message that names the place."""
    try:
        yield
    except PartwiseError:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        where = f"{file}, {place}" if place else file
        raise PartwiseError(f"{where}: {cause}; correct or export it again") from None


def number(value: object, name: str = "a coordinate") -> float:
    """With a decimal point or a decimal comma."""
    try:
        return float(value.replace(",", ".") if isinstance(value, str) else value)  # type: ignore[arg-type]
    except TypeError, ValueError:
        raise ValueError(f"{name} is {str(value).strip()[:40]!r}, not a number") from None


def recorded_size(width: object, height: object) -> tuple[float, float]:
    """Zeros where it is missing or makes no sense: the image itself knows."""
    try:
        size = number(width), number(height)
    except ValueError, OverflowError:
        return 0, 0
    return size if all(0 < side < 1e9 for side in size) else (0, 0)


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def plain_word(title: object) -> str:
    """A column's or attribute's name, without its case, punctuation or unit."""
    return re.sub(r"\(.*|[^a-z0-9]", "", str(title).lower())
