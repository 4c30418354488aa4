"""How detection, training and the three kernels gain from more threads. It needs no data."""

import os
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.datasets import load_sample_images

import partwise as pw
from common import header, ms_each, row
from partwise.demo import draw_dataset


def jobs() -> dict[str, Callable[[], object]]:
    rng, photo = np.random.default_rng(0), load_sample_images().images[0]
    person, large = pw.load("person"), np.tile(photo, (8, 7, 1))[:3000, :4000].copy()
    objects = tuple(rng.random((6000, *s), np.float32) for s in ((128,), (6, 48), (6, 3)))
    sets = list(rng.random((3000, 300, 2), np.float32))
    samples, labels = rng.random((3000, 40, 252), np.float32), np.arange(10).repeat(300)
    return {
        "detect, 640x427": partial(person.detect, photo),
        "detect, 12 MP": partial(person.detect, large),
        "detect_many, 64 of 640x427": lambda: list(person.detect_many([photo] * 64)),
        "fit, 150 images": partial(pw.Detector().fit, draw_dataset(150)),
        "structure kernel": partial(pw.kernels.structure, objects),
        "pyramid match": partial(pw.kernels.PyramidMatchKernel(levels=5).fit_transform, sets),
        "object-to-class": partial(pw.kernels.ObjectToClassKernel().fit_transform, samples, labels),
    }


def main() -> None:
    counts = [count for count in (1, 2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]
    header("Job", "One thread, ms", *(f"Gain with {count}" for count in counts[1:]))
    for name, job in jobs().items():
        if name.startswith(tuple(sys.argv[1:] or [""])):
            times = []
            for count in counts:
                pw.set_threads(count)
                times.append(ms_each(lambda work: work(), [job], repeats=1))
            row(name, round(times[0]), *(f"{times[0] / own:.1f}" for own in times[1:]))


if __name__ == "__main__":
    main()
