"""What a file says of one image, before that image has been found."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from partwise.data.dataset import DEFAULT_LABEL
from partwise.data.doubts import Doubt
from partwise.errors import PartwiseError

Corners = tuple[float, float, float, float]


@dataclass
class Entry:
    file: Path
    names: list[str]
    """What the image may be called, the likeliest first."""
    size: tuple[float, float] = (0, 0)
    """As recorded."""
    relative: bool = False
    """Whether the boxes are shares of the image's sides."""
    split: str | None = None
    embedded: Callable[[], bytes] | None = None
    """Gives the image's file, where the annotation holds a copy."""
    objects: list[tuple[Corners, str, bool, bool]] = field(default_factory=list)

    def add(
        self, corners: Corners, label: object, crowd: bool = False, difficult: bool = False
    ) -> None:
        if not all(abs(edge) < 1e9 for edge in corners):
            raise ValueError("a box must be four finite numbers")
        name = "" if label is None else str(label).strip(" \t\r\n\0\xa0")
        self.objects.append((corners, name or DEFAULT_LABEL, crowd, difficult))


@dataclass(frozen=True)
class Folder:
    """Where a data set lies."""

    root: Path
    files: Sequence[Path]
    doubts: list[Doubt]

    def ending_in(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in suffixes]


@dataclass(frozen=True)
class Format:
    name: str
    find: Callable[[Folder], list[Path]]
    """Its files, among stray ones of settings or credits."""
    read: Callable[[list[Path], Folder], Iterable[Entry]]
    file_for_each_image: bool


def each_file(
    read: Callable[[Path], Iterable[Entry]],
) -> Callable[[list[Path], Folder], Iterator[Entry]]:
    def read_all(files: list[Path], _: Folder) -> Iterator[Entry]:
        for file in files:
            with reading(file):
                yield from read(file)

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
    except (TypeError, ValueError):
        raise ValueError(f"{name} is {str(value).strip()[:40]!r}, not a number") from None


def recorded_size(width: object, height: object) -> tuple[float, float]:
    """Zeros where it is missing or makes no sense: the image itself knows."""
    try:
        size = number(width), number(height)
    except (ValueError, OverflowError):
        return 0, 0
    return size if all(0 < side < 1e9 for side in size) else (0, 0)


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def bounds(coordinates: Sequence[float]) -> Corners:
    """Of x, y, x, y, ..."""
    if not coordinates or len(coordinates) % 2 or not all(map(math.isfinite, coordinates)):
        raise ValueError("a shape's points must be pairs of finite numbers")
    xs, ys = coordinates[::2], coordinates[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def around(x: float, y: float, reach_x: float, reach_y: float) -> Corners:
    return x - reach_x, y - reach_y, x + reach_x, y + reach_y
