"""What was odd in a data set's files."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from partwise.errors import listing, warn

NO_SPLIT = "is in no split, so it is left out"


@dataclass(frozen=True)
class Doubt:
    file: str
    what: str
    """The same text for every doubt of its kind."""
    serious: bool = True
    """Whether it can change what is learned, and so is warned of at every reading."""


def files_by_kind(doubts: Iterable[Doubt]) -> dict[str, list[str]]:
    kinds: dict[str, dict[str, None]] = defaultdict(dict)
    for doubt in doubts:
        kinds[doubt.what][doubt.file] = None
    return {what: list(files) for what, files in kinds.items()}


def each_of(files: list[str]) -> str:
    """The subject of a doubt, whose text speaks of one file."""
    return f"each of {len(files)} files" if len(files) > 1 else "1 file"


def warn_of(doubts: Iterable[Doubt]) -> None:
    for what, files in files_by_kind(doubt for doubt in doubts if doubt.serious).items():
        subject = files[0] if len(files) == 1 else f"{each_of(files)} ({listing(files, 2)})"
        warn(f"{subject}: {what}")
