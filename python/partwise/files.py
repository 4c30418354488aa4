"""Writing files so that a failure never damages what was there."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from partwise.errors import PartwiseError

PathLike = str | os.PathLike[str]


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    try:
        if target.is_dir():
            raise PartwiseError(f"{target}: is a folder; give a file name")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partwise-") as folder:
            yield Path(folder, target.name)
    except OSError as error:
        raise PartwiseError(f"{target}: cannot be written ({error.strerror or error})") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block has ended well."""
    target = Path(path)
    if target.exists() and not target.is_file() and not target.is_dir():
        raise PartwiseError(f"{target}: is not an ordinary file; give another name")
    target = target.resolve() if target.is_symlink() else target
    with _scratch_beside(target) as scratch:
        yield scratch
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        scratch.replace(target)


def require_writable(path: PathLike) -> None:
    """Fail now, and not after the long work."""
    with _scratch_beside(Path(path)) as scratch:
        scratch.touch()


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def require_unused(path: Path) -> None:
    """For annotations, which someone may have corrected since they were written."""
    if any(path.iterdir()) if path.is_dir() else has_content(path):
        raise PartwiseError(f"{path}: exists, and is kept; give another name, or remove it")


@contextmanager
def growing(target: Path) -> Iterator[Callable[[str], None]]:
    """Gives a function that adds text, whole or not at all. What it has added outlives a kill.

    An earlier file stays until the block has ended well; till then the new one is NAME.partial.
    """
    require_writable(target)
    path = target.with_name(f"{target.name}.partial") if target.is_file() else target
    with path.open("wb", buffering=0) as file:

        def add(text: str) -> None:
            content, before = text.encode(errors="backslashreplace"), file.tell()
            if file.write(content) < len(content):
                file.truncate(before)
                raise PartwiseError(f"{path}: cannot be written (the disk is full)")

        yield add
    path.replace(target)
