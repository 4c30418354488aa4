"""Training a classifier on 10,000 and on 100,000 sets or images, each in a new process."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import partwise as pw
from common import file_mb, header, in_new_process, load_task, parser_for, peak_mb, row, seconds
from partwise.images.pixels import Deferred


def sets(_: Path, count: int, seed: int) -> tuple[list[Any], np.ndarray]:
    """Of 20 to 60 points, drawn around the five centres of one of ten classes."""
    centres, rng = np.random.default_rng(0).normal(size=(10, 5, 4)), np.random.default_rng(seed)
    labels, sizes = np.arange(count) % 10, rng.integers(20, 60, count)
    return [
        rng.normal(rng.choice(centres[label], size), 2).astype(np.float32)
        for label, size in zip(labels, sizes, strict=True)
    ], labels


def _crop(path: Path, corner: np.ndarray) -> np.ndarray:
    picture = Image.open(path)
    return np.atleast_3d(picture.crop(np.r_[corner, corner + 0.7] * np.tile(picture.size, 2)))


def images(material: Path, count: int, seed: int) -> tuple[list[Any], np.ndarray]:
    """Crops of scene15: of its training images for seed 1, and else of its test images."""
    data, rng = load_task(material, "scene15")[seed != 1], np.random.default_rng(seed)
    chosen = np.arange(count) % len(data)
    crops = [Deferred(partial(_crop, data.images[i], rng.uniform(0, 0.3, 2))) for i in chosen]
    return crops, np.asarray(data.labels)[chosen]


def measure(material: Path, kind: str, count: int) -> list[Any]:
    draw = {"sets": sets, "images": images}[kind]
    model = pw.PyramidMatchClassifier() if kind == "sets" else pw.ImageClassifier()
    time = seconds(partial(model.fit, *draw(material, count, 1)))
    return [round(time), peak_mb(), round(file_mb(model)), model.score(*draw(material, 2000, 2))]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--inputs", default="sets,images")
    parser.add_argument("--counts", default="5000,10000,100000")
    given = parser.parse_args()
    header("Inputs", "Count", "Training, s", "Peak memory, MB", "File, MB", "Accuracy")
    for kind in given.inputs.split(","):
        for count in map(int, given.counts.split(",")):
            row(kind, count, *in_new_process(measure, given.material, kind, count))


if __name__ == "__main__":
    main()
