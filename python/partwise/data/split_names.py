"""The names of the parts of a data set."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from partwise.errors import PartwiseError, as_list, listing, shown

TRAINING_SPLITS = ("train", "trainval")
TEST_SPLITS = ("test", "val")
SPLITS = TRAINING_SPLITS + TEST_SPLITS
_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


def spelt(name: str) -> str:
    return _SPELLINGS.get(name.strip().lower(), name.strip().lower())


def split_in(text: str) -> str | None:
    """The last of its words that names a split."""
    words = re.findall("[a-z]+", text.lower())
    return next((word for word in map(spelt, reversed(words)) if word in SPLITS), None)


def splits_agree(listed: Sequence[str], file: Path) -> bool:
    """Splits in folders of their own may use the same names for other images."""
    own = [name for name in map(spelt, file.parts[-3:-1]) if name in SPLITS]
    theirs = [name for name in map(spelt, listed[-2:]) if name in SPLITS]
    return not own or not theirs or own[-1] == theirs[-1]


def choose_split(
    source: Path, splits: Collection[str], split: str | None, prefer: Sequence[str]
) -> str | None:
    if not isinstance(split, str | None):
        raise PartwiseError(f"split is {shown(split)}, but must be the name of a split")
    prefer = [prefer] if isinstance(prefer, str) else as_list("prefer", prefer)
    name = (
        next((name for name in prefer if name in splits), None) if split is None else spelt(split)
    )
    if name is not None and name not in splits:
        choices = f"choose among {listing(splits)}" if splits else "it has no splits"
        raise PartwiseError(f"{source}: has no split {split!r}; {choices}")
    if name is None and prefer and len(splits) > 1:
        raise PartwiseError(f"{source}: has the splits {listing(splits)}; choose one with --split")
    return name
