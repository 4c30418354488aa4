"""Training and what follows it. No peer does the same, so the limit is one HOG pyramid an image."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import partwise as pw
from common import header, row, seconds
from partwise import _core
from partwise._util.threads import map_batched
from partwise.demo import draw_dataset
from timings import figure, photo


def _report(name: str, subject: str, images: list[np.ndarray], work: Any) -> None:
    limit = seconds(lambda: map_batched(lambda image: len(pw.hog_pyramid(image)), images))
    own = seconds(work)
    row(name, subject, _core.thread_count(), figure(own), figure(limit), f"{limit / own:.2f}")


def run(folder: Path, _: Path) -> None:
    header("Call", "Input", "Threads", "Python, s", "The images' pyramids", "Ratio")
    drawn = draw_dataset(2000)
    for count, classes, threads in (
        (20, 1, 1),
        (20, 1, 2),
        (100, 20, 2),
        (2000, 1, 1),
        (2000, 1, 2),
    ):
        pw.set_threads(threads)
        data = pw.Dataset(
            [
                replace(sample, labels=np.full(len(sample.boxes), str(number % classes), object))
                for number, sample in enumerate(drawn.samples[:count])
            ]
        )
        images, detector = [sample.image for sample in data], pw.Detector()
        subject = f"{count} images, {classes} classes"
        _report("Detector.fit", subject, images * classes, lambda d=detector, x=data: d.fit(x))
        _report("evaluate", subject, images, lambda d=detector, x=data: d.evaluate(x))
    _report(
        "explain",
        "100 images",
        images[:100],
        lambda: [detector.explain(i)[0].terms for i in images[:100]],
    )
    photos, rng = [photo((640, 480), index) for index in range(2)], np.random.default_rng(0)
    for count in (20, 2000):
        corners = rng.integers(0, 240, (count, 2))
        images = [
            photos[i % 2][y : y + 240, x : x + 320].copy() for i, (x, y) in enumerate(corners)
        ]
        for kind in ("Image", "PyramidMatch", "ObjectToClass", "StructureKernel"):
            model, labels = getattr(pw, f"{kind}Classifier")(), np.arange(count) % 2
            name, subject = type(model).__name__, f"{count} images"
            _report(f"{name}.fit", subject, images, lambda m=model, x=images, y=labels: m.fit(x, y))
            _report(f"{name}.predict", subject, images, lambda m=model, x=images: m.predict(x))
