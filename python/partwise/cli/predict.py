"""`partwise predict`."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from partwise.cli import show, tell
from partwise.data.images import IMAGE_SUFFIXES, image_files, image_size
from partwise.detection.detections import Detections
from partwise.detection.detector import Detector
from partwise.errors import PartwiseError, counted
from partwise.files import replacing, require_writable
from partwise.runtime import map_in_order

_BATCH = 64
Report = Callable[[Path, Detections, dict[str, Any], str], str]
Result = str | PartwiseError


def predict_files(
    model: Any, inputs: list[Path], as_json: bool, draw: Path | None, options: dict[str, Any]
) -> int:
    """Prints one result for each image, and returns the number that could not be read."""
    files = _expand(inputs)
    pictures = {} if draw is None else _picture_paths(files, draw)

    def report(file: Path, found: Detections, record: dict[str, Any], text: str) -> str:
        if pictures:
            with replacing(pictures[file]) as scratch:
                found.draw(file).save(scratch, quality=90)
        return json.dumps({"image": str(file), **record}) if as_json else text

    if isinstance(model, Detector):
        model.detect(
            np.zeros((1, 1), np.uint8), **options
        )  # A wrong option is one error, not many.
        results = _detect(model, list(files), options, report)
    else:
        results = _classify(model, list(files), report)
    failures = 0
    for result in results:
        if isinstance(result, PartwiseError):
            failures += 1
            tell(f"error: {result}")
        else:
            show(result)
    if pictures:
        tell(f"saved {counted(len(files) - failures, 'picture')} in {draw}")
    return failures


def _detect(
    detector: Detector, files: list[Path], options: dict[str, Any], report: Report
) -> Iterator[Result]:
    def run(file: Path) -> Result:
        try:
            found = detector.detect(file, **options)
        except PartwiseError as error:
            return error if str(file) in str(error) else PartwiseError(f"{file}: {error}")
        return report(file, found, {"detections": found.to_records()}, _as_text(file, found))

    return map_in_order(run, files) if len(files) > 1 else map(run, files)


def _classify(classifier: Any, files: list[Path], report: Report) -> Iterator[Result]:
    for first in range(0, len(files), _BATCH):
        batch = files[first : first + _BATCH]
        try:
            probabilities = classifier.predict_proba(batch)
        except PartwiseError as error:
            if len(batch) == 1:
                yield error
            for half in np.array_split(np.array(batch), 2) if len(batch) > 1 else []:
                yield from _classify(classifier, half.tolist(), report)
            continue
        for file, row in zip(batch, probabilities, strict=True):
            label, score = classifier.classes_.tolist()[row.argmax()], round(float(row.max()), 6)
            found = Detections.of_whole_image(image_size(file), str(label), score)
            yield report(
                file, found, {"label": label, "score": score}, f"{file}: {label} {score:.3f}"
            )


def _expand(inputs: list[Path]) -> dict[Path, Path]:
    """Each image, with its name below the folder that it was found in."""
    files = {}
    for path in inputs:
        if not path.exists():
            raise PartwiseError(f"{path}: no such file or folder; check the path")
        if not path.is_dir():
            files[path] = Path(path.name)
        elif found := image_files(path):
            files |= {file: file.relative_to(path) for file in found}
        else:
            raise PartwiseError(f"{path}: holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
    return files


def _picture_paths(files: dict[Path, Path], folder: Path) -> dict[Path, Path]:
    """Never an input, and never one path for two images."""
    inputs, taken, paths = {file.resolve() for file in files}, Counter[str](), {}
    for file, name in files.items():
        path = folder / name
        if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
            path = path.with_name(f"{path.name}.png")
        while taken[key := str(path).casefold()]:
            taken[key] += 1
            path = path.with_stem(f"{path.stem}-{taken[key]}")
        taken[key] = 1
        if path.resolve() in inputs:
            raise PartwiseError(
                f"{path}: is an input and would be overwritten; --draw another folder"
            )
        paths[file] = path
    require_writable(next(iter(paths.values())))
    return paths


def _as_text(file: Path, found: Detections) -> str:
    lines = [f"{file}: {counted(len(found), 'object')}"]
    for label, score, box, angle in zip(
        found.labels, found.scores, found.boxes, found.angles, strict=True
    ):
        edges = " ".join(f"{edge:.0f}" for edge in box)
        lines.append(
            f"  {label} {score:.3f}  {edges}" + (f"  at {angle:.0f} degrees" if angle else "")
        )
    return "\n".join(lines)
