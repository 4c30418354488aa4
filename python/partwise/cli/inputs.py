"""Turning the commands' arguments into data sets and models."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import partwise as pw
from partwise.cli import tell
from partwise.errors import PartwiseError, counted
from partwise.files import require_writable

if TYPE_CHECKING:
    from partwise.data.dataset import Dataset
    from partwise.detection.detector import Detector


def read_data(
    path: Path, images: Path | None, split: str | None, prefer: Sequence[str]
) -> "Dataset":
    data = pw.load_dataset(path, images=images, split=split, prefer=prefer)
    part = f"the {data.split_name} split of " if data.split_name else ""
    boxes = counted(sum(data.classes.values()), "box")
    tell(f"using {part}{path}: {counted(len(data), 'image')}, {boxes}")
    return data


def read_model(argument: str) -> "Detector":
    first, *more = [argument] if Path(argument).exists() else argument.split(",")
    return pw.load(first, *more)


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
