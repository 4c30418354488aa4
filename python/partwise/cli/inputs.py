"""Turning the commands' arguments into data sets and models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import partwise as pw
from partwise.cli import tell
from partwise.errors import PartwiseError, counted
from partwise.files import require_writable


def read_data(path: Path, images: Path | None, split: str | None, prefer: Sequence[str]) -> Any:
    data = pw.load_dataset(path, images=images, split=split, prefer=prefer)
    part = f"the {data.split_name} split of " if data.split_name else ""
    content = counted(len(data.classes), "class")
    if isinstance(data, pw.Dataset):
        content = counted(sum(data.classes.values()), "box")
    tell(f"using {part}{path}: {counted(len(data), 'image')}, {content}")
    return data


def read_model(argument: str) -> Any:
    first, *more = [argument] if Path(argument).exists() else argument.split(",")
    return pw.load(first, *more)


def refuse_options(subject: str, **given: object) -> None:
    if names := [name for name, value in given.items() if value]:
        raise PartwiseError(
            f"--{names[0].replace('_', '-')} does not apply to {subject}; leave it out"
        )


def detection_options(model: object, **options: object) -> dict[str, Any]:
    """Those that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    if not isinstance(model, pw.Detector):
        refuse_options("a classifier", **dict.fromkeys(given, True))
    return given


def require_new_model_path(path: Path) -> None:
    """A model may replace a model, but no other file: that could be the user's labels."""
    from partwise.models.archive import is_archive

    if (
        path.is_file()
        and path.stat().st_size
        and path.suffix != ".partwise"
        and not is_archive(path)
    ):
        raise PartwiseError(f"{path}: exists and is no model, so it is kept; give another name")
    require_writable(path)
