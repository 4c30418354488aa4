"""`partwise predict`."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from partwise.cli import tell
from partwise.data.images import IMAGE_SUFFIXES, image_files, read_pixels
from partwise.detection.detections import Detections
from partwise.detection.detector import Detector
from partwise.errors import PartwiseError, counted
from partwise.files import replacing, require_writable
from partwise.runtime import map_in_order


def predict_files(
    detector: Detector, inputs: list[Path], as_json: bool, draw: Path | None, **options: Any
) -> int:
    """Prints one result for each image, and returns the number that could not be read."""
    files = _expand(inputs)
    pictures = {} if draw is None else _picture_paths(files, draw)
    detector.detect(np.zeros((1, 1), np.uint8), **options)  # A wrong option is one error, not many.

    def run(file: Path) -> str | PartwiseError:
        try:
            pixels = read_pixels(file)
            image = pixels if pixels.dtype == np.uint8 else pixels / 255
            found = detector.detect(image, **options)
        except PartwiseError as error:
            return error if str(file) in str(error) else PartwiseError(f"{file}: {error}")
        if pictures:
            with replacing(pictures[file]) as scratch:
                found.draw(image).save(scratch, quality=90)
        if as_json:
            return json.dumps({"image": str(file), "detections": found.to_records()})
        return _as_text(file, found)

    failures = 0
    for result in map_in_order(run, files) if len(files) > 1 else map(run, files):
        if isinstance(result, PartwiseError):
            failures += 1
            tell(f"error: {result}")
        else:
            print(result, flush=True)
    if pictures:
        tell(f"saved {counted(len(files) - failures, 'picture')} in {draw}")
    return failures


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
