"""`partwise dataset`."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from partwise.cli.console import tell
from partwise.cli.options import DataOptions
from partwise.data.dataset import Dataset
from partwise.data.doubts import Doubt, each_of, files_by_kind
from partwise.data.load import load_dataset
from partwise.data.survey import survey
from partwise.errors import PartwiseError, PartwiseWarning, counted

_FILES_SHOWN = 6


def inspect_dataset(
    path: Path, options: DataOptions, as_json: bool, export: str | None, output: Path | None
) -> str:
    # Looking is no reason to stop at a missing image; an export that lost its boxes would be.
    options = replace(options, skip_missing=options.skip_missing or not export)
    with warnings.catch_warnings():
        if not as_json:
            warnings.simplefilter("ignore", PartwiseWarning)  # They are all listed below.
        data = load_dataset(path, **options.arguments)
    record = survey(data)
    if export and output:
        if not isinstance(data, Dataset):
            raise PartwiseError(f"{path}: has a class for each image but no boxes to export")
        data.export(export, output)
        tell(
            f"saved {counted(record['boxes'], 'box')} of {counted(len(data), 'image')} in {output}"
        )
    return json.dumps(record) if as_json else "\n".join(_as_text(record))


def _as_text(record: dict[str, Any]) -> Iterator[str]:
    boxes = f", {counted(record['boxes'], 'box')}" if "sizes" in record else ""
    yield f"{record['format']}: {counted(record['images'], 'image')}{boxes}"
    if record.get("splits"):
        yield "splits: " + ", ".join(f"{name} ({n})" for name, n in record["splits"].items())
    if record["in_no_split"]:
        yield f"in no split: {counted(record['in_no_split'], 'image')}"
    if record.get("empty_images"):
        yield f"without objects: {counted(record['empty_images'], 'image')}"
    width = max(map(len, ["class", *record["classes"]]))
    yield f"\n{'class':{width}}" + ("   boxes  smallest  median  largest" if boxes else "  images")
    for name, count in record["classes"].items():
        sizes = record["sizes"][name].values() if boxes else ()
        yield f"{name:{width}}  {count:6}" + (
            "  {:8.0f}  {:6.0f}  {:7.0f}".format(*sizes) if boxes else ""
        )
    for what, files in files_by_kind(Doubt(**doubt) for doubt in record["doubts"]).items():
        yield f"\n{each_of(files)}: {what}"
        yield from (f"  {file}" for file in files[:_FILES_SHOWN])
        if len(files) > _FILES_SHOWN:
            yield f"  and {len(files) - _FILES_SHOWN} more, which --json lists"
