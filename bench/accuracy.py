"""Detection accuracy with default settings: test and five-fold AP, honesty of scores, and VOC."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import partwise as pw
from common import VOC_CLASSES, header, load_task, parser_for, row, seconds


def five_fold_ap(data: pw.Dataset) -> float:
    """The whole of training is repeated for each fold."""
    folds = np.random.default_rng(0).permutation(len(data)) % 5
    parts = [
        [data.subset(np.flatnonzero((folds == k) == held)) for held in (0, 1)] for k in range(5)
    ]
    return float(np.mean([pw.Detector().fit(train).evaluate(test).ap50 for train, test in parts]))


def honesty(rankings: list) -> tuple[float, float]:
    """Expected calibration error above 0.2, in bins of 0.1; F1 lost to the best threshold."""
    scores = np.concatenate([ranking.scores for _, ranking in rankings])
    errors = (np.concatenate([ranking.hits for _, ranking in rankings]) - scores)[scores > 0.2]
    bins = np.minimum(scores[scores > 0.2] * 10, 9).astype(int)
    losses = [
        ranking.f1_scores().max() - ranking.f1_scores()[ranking.scores >= model.threshold][-1]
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


def voc(material: Path) -> None:
    header("Class", "AP50", "voc-release5's", "Training, s", "Calibration error", "F1 lost")
    train, test = load_task(material, "voc2007")
    results, rankings = [], []
    for name in VOC_CLASSES:
        detector = pw.Detector([name])
        training = seconds(lambda detector=detector: detector.fit(train))
        imported = pw.load(material / f"models/voc-release5/{name}_final.mat")
        rankings += detector.rankings(test)
        results.append((detector.evaluate(test).ap50, imported.evaluate(test).ap50))
        row(name, *results[-1], round(training), *honesty(rankings[-1:]))
    row("all", *np.mean(results, axis=0), "", *honesty(rankings))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--tables", default="small,voc")
    arguments = parser.parse_args()
    for name in arguments.tables.split(","):
        {"small": small_tasks, "voc": voc}[name](arguments.material)


if __name__ == "__main__":
    main()
