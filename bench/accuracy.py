"""Detection accuracy with default settings. The models are kept in the folder $MODELS, if set."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import partwise as pw
from common import VOC_CLASSES, file_mb, header, load_task, parser_for, row, seconds

TASKS = [
    "pennfudan",
    "raccoon",
    "bccd",
    "chess",
    "chess-as-one",
    "pcb",
    "drone",
    "nuclei",
    "voc2007",
]


def five_fold_ap(data: pw.Dataset) -> float:
    """The whole of training is repeated for each fold."""
    folds = np.random.default_rng(0).permutation(len(data)) % 5
    parts = [
        [data.subset(np.flatnonzero((folds == k) == held)) for held in (0, 1)] for k in range(5)
    ]
    return float(np.mean([pw.Detector().fit(train).evaluate(test).ap50 for train, test in parts]))


def honesty(rankings: list) -> tuple[float, float]:
    """Expected calibration error above 0.2, in bins of 0.1; F1 lost to the best threshold."""
    scores, hits = map(np.concatenate, zip(*(one.judged for _, one in rankings), strict=True))
    errors = (hits - scores)[scores > 0.2]
    bins = np.minimum(scores[scores > 0.2] * 10, 9).astype(int)
    losses = [
        ranking.f1_scores().max() - ranking.f1_scores()[ranking.judged[0] >= model.threshold][-1]
        for model, ranking in rankings
    ]
    return np.abs(np.bincount(bins, errors)).sum() / len(errors), max(losses)


def enlarged(data: pw.Dataset, factor: int) -> pw.Dataset:
    def enlarge(path: Path) -> Image.Image:
        picture = Image.open(path)
        return picture.resize((factor * picture.width, factor * picture.height))

    return pw.Dataset([replace(s, image=enlarge(s.image), boxes=factor * s.boxes) for s in data])


def small_tasks(material: Path) -> None:
    header("Task", "AP50", "Five-fold", "Enlarged 4x", "Calibration error", "F1 lost, worst class")
    for task in ("pennfudan", "raccoon", "bccd"):
        train, test = load_task(material, task)
        detector = pw.Detector().fit(train)
        large = detector.evaluate(enlarged(test, 4)).ap50
        row(
            task,
            detector.evaluate(test).ap50,
            five_fold_ap(train),
            large,
            *honesty(detector.rankings(test)),
        )


def one_run(material: Path, task: str, seed: int, options: dict[str, Any]) -> list[float]:
    """AP50, AP50:95, the count bias, the seconds of training, and the file's megabytes."""
    pw.set_threads(1)
    train, test = load_task(material, task.removesuffix("-as-one"))
    if task.endswith("-as-one"):
        train, test = (as_one_class(part) for part in (train, test))
    detector = pw.Detector(VOC_CLASSES if task == "voc2007" else None, random_state=seed, **options)
    training, result = seconds(lambda: detector.fit(train)), detector.evaluate(test)
    surplus, objects = np.sum([(s.count_bias, s.objects) for s in result.classes.values()], axis=0)
    if folder := os.environ.get("MODELS"):
        detector.save(Path(folder, f"{task}-{options['backbone'] or 'hog'}-{seed}.partwise"))
    return [result.ap50, result.ap, surplus * len(test) / objects, training, file_mb(detector)]


def as_one_class(data: pw.Dataset) -> pw.Dataset:
    return pw.Dataset([replace(s, labels=np.full(len(s.labels), "any", object)) for s in data])


def all_tasks(material: Path, tasks: list[str], seeds: range, **options: Any) -> None:
    header("Task", "AP50", "AP50:95", "Count bias", "Training, s", "File, MB", "AP50 by seed")
    for task in tasks:
        runs = np.array([one_run(material, task, seed, options) for seed in seeds])
        row(task, *runs.mean(axis=0), runs[:, 0].round(3).tolist())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--tasks", default=",".join(TASKS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--backbone")
    parser.add_argument(
        "--memory", type=int, default=800, help="more saves time, and no result changes"
    )
    parser.add_argument("--honesty", action="store_true", help="check folds and scores instead")
    arguments = parser.parse_args()
    if arguments.honesty:
        small_tasks(arguments.material)
    else:
        all_tasks(
            arguments.material,
            arguments.tasks.split(","),
            range(arguments.first_seed, arguments.seeds),
            backbone=arguments.backbone,
            memory_mb=arguments.memory,
        )


if __name__ == "__main__":
    main()
