"""Label Studio's JSON and JSON-MIN."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from partwise.data.folders import is_image
from partwise.data.formats.entry import (
    Entry,
    Folder,
    Format,
    each_file,
    number,
    reading,
    recorded_size,
)
from partwise.data.formats.parsing import read_json
from partwise.data.formats.shapes import Corners, bounds_of_points, ellipse, rotated_box

_SEVERAL = "has tasks with several annotations, of which the ground truth or the latest is read"


def _find(folder: Folder) -> list[Path]:
    marks = rb'"(?:original_width|from_name|was_cancelled|file_upload|annotation_id)"\s*:'
    return folder.matching(marks, ".json")


def _read(path: Path, folder: Folder) -> Iterator[Entry]:
    document, entries = read_json(path), []
    for index, task in enumerate(document if isinstance(document, list) else [document], 1):
        with reading(path, f"task {index}"):
            # Storage holds one annotation in a file, with its task inside it.
            task = task["task"] | {"annotations": [task]} if "result" in task else task
            if (results := _results(task, path, folder)) is not None:
                entries.append(_entry(path, task.get("data", task), results))
    # Beside regions, a choice is a remark on the image and not its class.
    regions = any(entry.objects for entry in entries) or not any(entry.tag for entry in entries)
    for entry in entries:
        entry.tag = None if regions else entry.tag
        if regions or entry.tag:
            yield entry


def _results(task: dict[str, Any], path: Path, folder: Folder) -> list[dict[str, Any]] | None:
    """None for a task that was skipped or not begun. Predictions are no labels."""
    if "data" not in task:  # JSON-MIN has each control's regions under its name.
        lists = [value for value in task.values() if isinstance(value, list)]
        regions = [one for own in lists for one in own if isinstance(one, dict)]
        done = regions or task.get("annotation_id")
        return [one | {"value": one} for one in regions] if done else None
    given = task.get("annotations") or task.get("completions") or []
    done = [one for one in given if not one.get("was_cancelled")]
    if len(done) > 1:
        folder.doubt(path, _SEVERAL)
    done.sort(key=lambda one: (bool(one.get("ground_truth")), one.get("updated_at") or ""))
    return done[-1]["result"] if done else None


def _entry(path: Path, data: dict[str, Any], results: list[dict[str, Any]]) -> Entry:
    names = [_file_name(value) for value in data.values() if isinstance(value, str)]
    images = [name for name in names if is_image(Path(name))] or [_file_name(str(data["image"]))]
    entry = Entry(path, images[:1], relative=True)
    # A shape and its label may be separate results with one id.
    regions: dict[object, dict[str, Any]] = {}
    for index, result in enumerate(results):
        value = result.get("value") or {}
        regions.setdefault(result.get("id", index), {}).update(value)
        if "original_width" in result:
            entry.size = recorded_size(result["original_width"], result["original_height"])
    for region in regions.values():
        labels = [own for key, own in region.items() if key.endswith("labels") and own]
        if {"rle", "sequence"} & region.keys():
            raise ValueError("it has brush strokes or a video's tracks, and only shapes are read")
        if {"x", "points"} & region.keys():
            flags = dict.fromkeys(region.get("choices", []), True)
            entry.add(_corners(region, *entry.size), labels[0][0] if labels else None, flags)
        elif len(region.get("choices", [])) == 1:
            entry.tag = entry.tag or str(region["choices"][0])
    return entry


def _file_name(address: str) -> str:
    """Of an upload, a URL, or /data/local-files/?d=PATH."""
    if "?" not in address:
        return address
    parts = urlsplit(address)
    return parse_qs(parts.query).get("d", [parts.path])[0]


def _corners(region: dict[str, Any], width: float, height: float) -> Corners:
    """As fractions. The file has percentages, but angles are those on the image."""
    if "points" in region:
        return bounds_of_points((number(x) / 100, number(y) / 100) for x, y in region["points"])
    degrees = number(region.get("rotation") or 0, "rotation")
    if degrees and not width:
        raise ValueError("a rotated shape needs original_width and original_height")
    aspect = width / height if degrees else 1
    x, y = number(region["x"]) * aspect, number(region["y"])
    if "radiusX" in region:
        box = ellipse(x, y, number(region["radiusX"]) * aspect, number(region["radiusY"]), degrees)
    elif "height" in region:
        far = x + number(region["width"]) * aspect, y + number(region["height"])
        box = rotated_box((x, y, *far), degrees, pivot=(x, y))
    else:
        box = x, y, x, y
    return box[0] / aspect / 100, box[1] / 100, box[2] / aspect / 100, box[3] / 100


FORMAT = Format("label-studio", _find, each_file(_read), file_for_each_image=False)
