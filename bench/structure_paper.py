"""The tables and figures of the structure kernel paper: AP for classifying cut-out patches."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score, precision_recall_curve
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import local_kernels
import partwise as pw
from common import VOC_CLASSES, header, parser_for, row, seconds
from patch_tasks import Patches, inria_task, voc_patches

PAPER = {"colour": False, "scale_radius": 2}
TABLES = {
    "methods": {
        "Dalal-Triggs": {"form": "dpm", "parts": 0},
        "Linear part model": {"form": "dpm", "scale_radius": 0},
        "Structure kernel": {},
    },
    "variants": {
        "Root alone (equation 7)": {"form": "root"},
        "Max form (equation 9)": {"form": "max"},
        "Placed by the kernel": {"placement": "kernel"},
        "Two components": {"components": 2},
        "With colour": {"colour": True},
    },
    "bases": {"Linear base": {"base": "linear"}, "Polynomial base": {"base": "polynomial"}},
    "parts": {f"{count} parts": {"parts": count} for count in (3, 4, 5, 6)},
    "scales": {f"L = {radius}": {"scale_radius": radius} for radius in range(5)},
    "weights": {"Learned weights": {"part_weights": "learned"}},
}


def part_model(train: Patches, test: Patches, settings: dict) -> tuple[np.ndarray, float]:
    """Margins, and milliseconds a patch."""
    model, margins = pw.StructureKernelClassifier(**settings).fit(train.images, train.labels), []
    time = seconds(lambda: margins.append(model.decision_function(test.images)))
    return margins[0], 1000 * time / len(test.images)


def local_models(train: Patches, test: Patches) -> dict[str, tuple[np.ndarray, float]]:
    """They learn from every training patch, with the C that validates best."""
    fitted, tested = ([*map(local_kernels.describe, part.images)] for part in (train, test))
    own, other = (local_kernels.grams(part, fitted) for part in (fitted, tested))
    results = {}
    for name, gram in own.items():
        costs = np.array([0.1, 1, 10]) / (1 - gram.mean())
        svm = GridSearchCV(
            SVC(kernel="precomputed"), {"C": costs}, scoring="average_precision", cv=3
        )
        svm.fit(gram, train.labels == "object")
        results[name] = svm.decision_function(other[name]), np.nan
    return results


def plot(folder: Path, results: dict, truths: dict, tables: dict) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for table, rows in tables.items():
        figure = Figure((3 * len(truths), 3.2), layout="constrained")
        for axes, (task, truth) in zip(
            figure.subplots(1, len(truths), squeeze=False)[0], truths.items(), strict=True
        ):
            axes.set(title=task, xlabel="recall", ylabel="precision")
            for name in dict.fromkeys([*rows, "Structure kernel"]):
                precision, recall, _ = precision_recall_curve(truth, results[name][task][0])
                axes.plot(recall, precision, label=name)
        axes.legend(fontsize="x-small")
        figure.savefig(folder / f"{table}.png")
    if "scales" in tables:
        figure = Figure((8, 3.2), layout="constrained")
        accuracy, cost = figure.subplots(1, 2)
        for task, truth in truths.items():
            runs = [results[name][task] for name in tables["scales"]]
            accuracy.plot(
                [average_precision_score(truth, margins) for margins, _ in runs], label=task
            )
            cost.plot([time for _, time in runs])
        accuracy.set(xlabel="L", ylabel="AP")
        cost.set(xlabel="L", ylabel="ms a patch")
        accuracy.legend(fontsize="x-small")
        figure.savefig(folder / "scale-radius.png")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--inria", type=Path, help="the full INRIAPerson folder")
    parser.add_argument("--voc", type=Path, help="a VOC devkit with trainval and test splits")
    parser.add_argument("--classes", default=",".join(["inria", *VOC_CLASSES]))
    parser.add_argument("--tables", default=",".join([*TABLES, "local"]))
    parser.add_argument("--negatives", type=int, default=3000)
    parser.add_argument("--figures", type=Path, default=Path("build/figures"))
    arguments = parser.parse_args()
    wanted = {"methods", *arguments.tables.split(",")}
    tables = {name: rows for name, rows in TABLES.items() if name in wanted}
    voc, splits = (
        (arguments.voc, ("trainval", "test"))
        if arguments.voc
        else (arguments.material / "data/voc2007", ("train", "test"))
    )
    results, truths = {}, {}
    for task in arguments.classes.split(","):
        if task == "inria":
            train, test = inria_task(
                arguments.inria or arguments.material / "data/inria", arguments.negatives
            )
        else:
            train, test = (
                voc_patches(pw.load_dataset(voc, split=s), task, arguments.negatives)
                for s in splits
            )
        local = "local" in wanted and task == "inria"  # As in the paper; they are slow.
        truths[task], done = test.labels == "object", {}
        defaults = pw.StructureKernelClassifier(**PAPER).get_params()
        for name, settings in (pair for rows in tables.values() for pair in rows.items()):
            key = str(defaults | settings)
            done[key] = done.get(key) or part_model(train, test, defaults | settings)
            results.setdefault(name, {})[task] = done[key]
        for name, result in local_models(train, test).items() if local else ():
            results.setdefault(name, {})[task] = result
    header("AP", *truths, "VOC mean", "ms a patch")
    for name, by_task in results.items():
        scores = dict.fromkeys(truths, np.nan) | {
            task: average_precision_score(truths[task], run[0]) for task, run in by_task.items()
        }
        time = np.mean([run[1] for run in by_task.values()])
        row(
            name,
            *scores.values(),
            np.mean([s for task, s in scores.items() if task != "inria"] or np.nan),
            "" if np.isnan(time) else f"{time:.2f}",
        )
    plot(arguments.figures, results, truths, tables)


if __name__ == "__main__":
    main()
