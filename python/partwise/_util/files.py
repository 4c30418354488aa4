"""Writing files so that a failure never damages what was there, and two runs never mix."""

import ntpath
import os
import re
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from partwise._util.system import (
    copy_access,
    flush_to_disk,
    is_reserved,
    make_scratch_folder,
    move_over,
)
from partwise.errors import PartwiseError, shown, warn

PathLike = str | os.PathLike[str]
PARTIAL = ".partial"
"""Ends the name of an output that is not complete."""


def as_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise PartwiseError(f"{name} is {shown(value)}, but must be the path of a file or folder")
    return Path(value)


def real_path(path: PathLike) -> Path:
    """Unlike `Path.resolve`, it takes a link that leads to itself."""
    return Path(os.path.realpath(path))


def relative_path(file: Path, folder: Path) -> str:
    """From a real `folder`, with slashes. A link to a file keeps its own name."""
    whole = real_path(file.parent) / file.name
    on_one_drive = whole.drive.casefold() == folder.drive.casefold()
    return Path(os.path.relpath(whole, folder) if on_one_drive else whole).as_posix()


@contextmanager
def explaining_errors(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PartwiseError(f"{target}: cannot be written ({error.strerror or error})") from error


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    with explaining_errors(target):
        if target.is_dir():
            raise PartwiseError(f"{target}: is a folder; give a file name")
        if (target.exists() and not target.is_file()) or is_reserved(target):
            raise PartwiseError(f"{target}: is not an ordinary file; give another name")
        target.parent.mkdir(parents=True, exist_ok=True)
        make_scratch_folder(folder := target.parent / f".partwise-{secrets.token_hex(8)}")
        try:
            yield folder / target.name
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _followed(path: PathLike) -> Path:
    target = as_path("path", path)
    return real_path(target) if target.is_symlink() else target


def _take_the_place(new: Path, target: Path) -> None:
    flush_to_disk(new)
    copy_access(target, new)
    move_over(new, target)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path that takes the place of `path`, with its mode, once the block ends well."""
    with _scratch_beside(target := _followed(path)) as scratch:
        yield scratch
        _take_the_place(scratch, target)


def require_writable(path: PathLike) -> None:
    """Fail now, and not after the long work."""
    with _scratch_beside(_followed(path)) as scratch:
        scratch.touch()


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _claim(first: Path | None, stem: Path, folder: bool = False) -> Path:
    """Creates `first`, or else the first of STEM.partial, STEM.2.partial, ... that no run has."""
    for number in count(0 if first else 1):
        numbered = stem.with_name(stem.name + f".{number}" * (number > 1) + PARTIAL)
        with suppress(FileExistsError):
            path = numbered if number or not first else first
            path.mkdir() if folder else path.touch(exist_ok=False)
            break
    return path


@contextmanager
def appending(path: Path) -> Iterator[Callable[[str], None]]:
    """Gives a function that adds text, whole or not at all. What it has added outlives a kill."""
    with path.open("wb", buffering=0) as file:

        def add(text: str) -> None:
            content, before = text.encode(errors="backslashreplace"), file.tell()
            if file.write(content) < len(content):
                file.truncate(before)
                raise PartwiseError(f"{path}: cannot be written (the disk is full)")

        yield add


@contextmanager
def growing(path: Path) -> Iterator[Callable[[str], None]]:
    """`appending` to a file that no other run has.

    An earlier file stays until the block has ended well; till then the new one is NAME.partial.
    """
    require_writable(target := _followed(path))
    own = _claim(target, target)
    with appending(own) as add:
        if own != target:
            copy_access(target, own)
        yield add
    if own != target:
        try:
            _take_the_place(own, target)
        except PermissionError as error:
            raise PartwiseError(
                f"{path}: cannot be replaced, perhaps as another program has it open; "
                f"the new one is {own}"
            ) from error


@contextmanager
def building(path: Path, folder: bool, keep_unfinished: bool) -> Iterator[Path]:
    """A new file or folder, which gets the name `path` once the block has ended well.

    Nothing is replaced: these are annotations, which someone may have corrected since.
    """
    target = _followed(path)
    _require_unused(path, target.is_dir() and any(map(_is_content, target.iterdir())))
    if not folder:
        require_writable(target)
    with explaining_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        # A folder that exists may be a mount or the working folder, so it is filled, not replaced.
        own = _claim(None, target / "export" if target.is_dir() else target, folder)
    try:
        yield own
        with explaining_errors(path):
            _publish(own, path, target)
    except BaseException:
        if keep_unfinished and (has_content(own) or (own.is_dir() and any(own.iterdir()))):
            warn(f"{path}: was not finished; what there is of it is in {own}")
        else:
            shutil.rmtree(own, ignore_errors=True) if folder else own.unlink(missing_ok=True)
        raise


def _publish(own: Path, path: Path, target: Path) -> None:
    if own.is_file():
        _require_unused(path)
        _take_the_place(own, target)
    elif not target.exists():
        own.rename(target)
    else:
        children = sorted(own.iterdir(), key=lambda child: "images" not in child.name.lower())
        _require_unused(path, any((target / child.name).exists() for child in children))
        for child in children:
            child.rename(target / child.name)
        own.rmdir()


def _is_content(path: Path) -> bool:
    return not path.name.startswith(".") and path.suffix != PARTIAL


def _require_unused(path: Path, used: bool = False) -> None:
    if used or has_content(path):
        raise PartwiseError(f"{path}: exists, and is kept; give another name, or remove it")


def as_file_name(text: str) -> str:
    """A user's name as one short, visible part of a path, on any system."""
    short = text.encode(errors="replace")[:180].decode(errors="ignore")
    name = re.sub(r'^[. ]|[. ]$|[\0-\x1f<>:"/\\|?*]', "_", short) or "_"
    return f"_{name}" if ntpath.isreserved(name) else name  # Such as CON and aux.jpg.


class UniqueNames:
    """Never gives one name twice, even to a file system that ignores case."""

    def __init__(self) -> None:
        self._taken = Counter[str]()

    def claim(self, start: str, end: str = "") -> str:
        """START END, or else the first of START-2 END, START-3 END, ... that is free."""
        key, name = (start + end).casefold(), start + end
        while self._taken[name.casefold()]:
            self._taken[key] += 1
            name = f"{start}-{self._taken[key]}{end}"
        self._taken[name.casefold()] = 1
        return name
