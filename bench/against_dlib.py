"""Training and detection beside dlib, one thread each. Every figure comes from a new process.

dlib is timed on images scaled so that its window is the smallest object that Partwise looks for.
"""

from typing import Any

import numpy as np

import partwise as pw
from common import (
    decoded,
    file_mb,
    header,
    in_new_process,
    load_task,
    ms_each,
    parser_for,
    peak_mb,
    row,
    seconds,
)
from partwise.detection.evaluation import Ranking, Truth


def ours(train: pw.Dataset, test: pw.Dataset, *_: Any) -> list[Any]:
    pw.set_threads(1)
    detector = pw.Detector()
    training = seconds(lambda: detector.fit(train))
    memory = peak_mb()
    size = file_mb(detector) / len(detector.classes_)
    detection = ms_each(detector.detect, decoded(test))
    return [
        detector.evaluate(test).ap50,
        f"{training:.1f}",
        f"{detection:.1f}",
        memory,
        f"{size:.1f}",
        {name: detector.family_of(name).star.min_size for name in detector.classes_},
    ]


def dlibs(
    train: pw.Dataset, test: pw.Dataset, time_limit: float, sizes: dict[str, float]
) -> list[Any]:
    from dlib_detector import DlibDetector

    detectors = {label: DlibDetector(train, label, time_limit) for label in train.classes}
    memory, images = peak_mb(), decoded(test)
    precisions = [
        Ranking.of(
            (*detector.detect(image), Truth.of(sample, [label]))
            for image, sample in zip(images, test, strict=True)
        ).average_precision()
        for label, detector in detectors.items()
    ]
    times = [detector.training_seconds for detector in detectors.values()]
    training = ("over " if max(times) >= time_limit else "") + f"{sum(times):.1f}"
    detection = sum(
        ms_each(d.run, [d.prepare(image, d.side / sizes[label]) for image in images])
        for label, d in detectors.items()
    )
    return [np.mean(precisions), training, f"{detection:.1f}", memory, "", sizes]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--tasks", default="pennfudan,raccoon,bccd")
    parser.add_argument("--time-limit", type=float, default=70, help="for dlib, seconds a class")
    parser.add_argument("--images", type=int, help="train on three draws of this many images")
    arguments = parser.parse_args()
    header(
        "Task",
        "Detector",
        "AP50",
        "Training, s",
        "An image, ms",
        "Peak memory, MB",
        "File, MB a class",
    )
    for task in arguments.tasks.split(","):
        train, test = load_task(arguments.material, task)
        draws = [train]
        if arguments.images:
            orders = (np.random.default_rng(seed).permutation(len(train)) for seed in range(3))
            draws = [train.subset(order[: arguments.images]) for order in orders]
        sizes: dict[str, float] = {}
        for name, work in (("Partwise", ours), ("dlib", dlibs)):
            results = [
                in_new_process(work, draw, test, arguments.time_limit, sizes) for draw in draws
            ]
            *figures, sizes = results[0][1:]
            row(task, name, np.mean([result[0] for result in results]), *figures)


if __name__ == "__main__":
    main()
