"""Whether the advice helps, whether --recall holds, and whether dots get a good size."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import partwise as pw
from common import header, load_task, parser_for, row
from partwise.data.boxes import areas


def with_some_boxes(data: pw.Dataset, fraction: float) -> pw.Dataset:
    rng = np.random.default_rng(0)
    kept = [rng.random(len(one.boxes)) < fraction for one in data]
    boxes = [one.boxes[own] for one, own in zip(data, kept, strict=True)]
    return pw.Dataset.of([one.image for one in data], boxes, next(iter(data.classes)))


def following(material: Path) -> None:
    header("Case", "Advice", "Test AP50", "Having followed it")

    def case(name: str, first: pw.Detector, second: pw.Detector, test: pw.Dataset) -> None:
        lines = " / ".join(first.validation_.advice)
        row(name, lines, first.evaluate(test).ap50, second.evaluate(test).ap50)

    train, test = load_task(material, "raccoon")
    whole = pw.Detector().fit(train)
    case("raccoon", whole, pw.Detector(backbone="mobilenet").fit(train), test)
    few, more = (pw.Detector().fit(train.subset(range(0, len(train), n))) for n in (6, 3))
    case("raccoon, 25 images, and then 50", few, more, test)
    case("raccoon, 50 images, and then 150", more, whole, test)
    train, test = load_task(material, "pennfudan")
    partly, whole = (pw.Detector().fit(own) for own in (with_some_boxes(train, 0.6), train))
    case("pennfudan, with 60% of its boxes", partly, whole, test)
    train, test = load_task(material, "nuclei")
    coarse = pw.Detector(min_size=28).fit(train)
    (line, *_) = coarse.validation_.advice
    after = coarse.evaluate(test, min_size=float(line.rpartition(" ")[2]))
    row("nuclei, with --min-size 28", line, coarse.evaluate(test).ap50, after.ap50)


def recalls(material: Path) -> None:
    header("Task", "Test recall at --recall 0.9", "Precision", "Expected", "Recall by class")
    for task in ("pcb", "bccd"):
        train, test = load_task(material, task)
        detector = pw.Detector(memory_mb=4000).fit(train)
        scores = detector.evaluate(test, recall=0.9).classes.values()
        got = np.array([(one.recall, one.precision) for one in scores])
        expected = np.mean([one.precision for one in detector.operating_points(0.9).values()])
        row(task, *got.mean(axis=0), expected, got[:, 0].round(2).tolist())


def dots(material: Path) -> None:
    header("nuclei, by dots", "Size", "Test count error", "Bias")
    train, test = load_task(material, "nuclei")
    typical = np.median(np.concatenate([areas(one.boxes) for one in train])) ** 0.5
    counts = np.array([len(one.boxes) for one in test])
    for name, side in {
        "chosen": 0,
        "half the true size": typical / 2,
        "twice": 2 * typical,
    }.items():
        reach = np.array([-1, -1, 1, 1]) * side / 2
        marked = [
            replace(one, boxes=np.tile(one.boxes[:, :2] + one.boxes[:, 2:], 2) / 2 + reach)
            for one in train
        ]
        detector = pw.Detector(memory_mb=4000).fit(pw.Dataset(marked))
        surplus = [len(own) for own in detector.detect_many([one.image for one in test])] - counts
        side = round(side or detector.families_[0].point_size)
        row(name, side, np.abs(surplus).mean(), surplus.mean())


def main() -> None:
    parts = {"following": following, "recalls": recalls, "dots": dots}
    parser = parser_for(__doc__)
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    for part in [parts[given.only]] if given.only else parts.values():
        part(given.material)


if __name__ == "__main__":
    main()
