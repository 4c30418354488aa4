"""The object-to-class paper's tables and curves, and the accuracy of the classifiers."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import partwise as pw
from common import classify, header, parser_for, row
from partwise import _core
from partwise.learning.class_distances import VARIANTS
from partwise.learning.one_against_rest import CentredSum, fit_one_against_rest

# Training and test images of each class; None is all the rest.
PROTOCOLS = {
    "scene15": (100, None),
    "caltech101": (30, None),
    "uiuc-sports": (70, 60),
    "mit-indoor": (80, 20),
}


class Experiment:
    """Standardised responses of one split, computed once."""

    def __init__(self, filters: object, train: pw.LabelledImages, test: pw.LabelledImages) -> None:
        bank = pw.ObjectBank(filters).fit(train)
        self.train, self.test = bank.transform(train), bank.transform(test)
        mean, spread = self.train.mean(axis=0), self.train.std(axis=0) + 1e-6
        for responses in (self.train, self.test):
            responses -= mean
            responses /= spread
        classes, self.codes = np.unique(train.labels, return_inverse=True)
        self.truth = np.searchsorted(classes, test.labels)

    def distances(self, **settings: object) -> list[np.ndarray]:
        """Less their mean over the classes."""
        transformer = pw.ObjectToClass(**settings)
        flat = transformer.fit_transform(self.train, self.codes), transformer.transform(self.test)
        blocks = [own.reshape(len(own), self.train.shape[1], -1) for own in flat]
        return [own - own.mean(axis=2, keepdims=True) for own in blocks]

    def svm(self, *features: list[np.ndarray], cost: float | None = 4.0) -> float:
        flat = [[own.reshape(len(own), -1) for own in pair] for pair in features]
        grams = [_core.dot_products(train, train) for train, _ in flat]
        fitted = fit_one_against_rest(
            CentredSum(grams), self.codes, np.argsort(np.argsort(self.codes)) % 5, cost
        )
        margins = sum(
            test @ (weights @ train).T
            for (train, test), weights in zip(flat, fitted.coefficients, strict=True)
        )
        return float(np.mean((margins + fitted.intercepts).argmax(axis=1) == self.truth))


def tables(experiment: Experiment) -> dict[str, float]:
    responses, nearest = [experiment.train, experiment.test], experiment.distances()
    results = {
        "Linear SVM on the responses": experiment.svm(responses),
        "Naive Bayes rule": np.mean(nearest[1].sum(axis=1).argmin(axis=1) == experiment.truth),
        "Equation 10 as printed": experiment.svm([own.sum(axis=1) for own in nearest]),
        "Nearest, Euclidean, plus the linear kernel": experiment.svm(nearest, responses),
    }
    for variant in VARIANTS:
        for metric in ("euclidean", "manhattan"):
            results[f"{variant}, {metric}"] = experiment.svm(
                experiment.distances(variant=variant, metric=metric)
            )
    return results


def curves(experiment: Experiment, path: Path) -> None:
    figure = Figure((8, 3.2), layout="constrained")
    counts = np.unique(np.geomspace(1, experiment.codes.max(), 4).round().astype(int))
    sweeps = [("locality", "k", [5, 20, 40, 160]), ("class-locality", "m", counts.tolist())]
    for axes, (variant, name, values) in zip(figure.subplots(1, 2), sweeps, strict=True):
        scores = [
            experiment.svm(experiment.distances(variant=variant, **{name: value}))
            for value in values
        ]
        print(
            f"\n{path.stem}, {variant}:",
            ", ".join(f"{name} = {v}: {s:.3f}" for v, s in zip(values, scores, strict=True)),
        )
        axes.plot(values, scores, "o-")
        axes.set(title=variant, xlabel=name, ylabel="accuracy")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def draw(data: pw.LabelledImages, protocol: str, seed: int) -> list[pw.LabelledImages]:
    (count, tested), rng = PROTOCOLS[protocol], np.random.default_rng(seed)
    orders = [rng.permutation(np.flatnonzero(data.labels == label)) for label in data.classes]
    return [
        data.subset(np.concatenate(part))
        for part in ([o[:count] for o in orders], [o[count:][:tested] for o in orders])
    ]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--tasks", default="scene15,caltech101")
    parser.add_argument("--tables", default="variants,curves,classifiers")
    parser.add_argument(
        "--full", nargs=2, metavar=("PROTOCOL", "FOLDER"), help=f"one of {', '.join(PROTOCOLS)}"
    )
    parser.add_argument("--draws", type=int, default=10, help="random splits of a full set")
    parser.add_argument("--figures", type=Path, default=Path("build/figures"))
    arguments = parser.parse_args()
    original, wanted = arguments.material / "models/object-bank.zip", arguments.tables.split(",")
    if arguments.full:
        protocol, folder = arguments.full
        splits = {
            protocol: [
                draw(pw.load_dataset(folder), protocol, seed) for seed in range(arguments.draws)
            ]
        }
    else:
        folders = {task: arguments.material / "data" / task for task in arguments.tasks.split(",")}
        splits = {
            task: [[pw.load_dataset(f, split=s) for s in ("train", "test")]]
            for task, f in folders.items()
        }
    results = {task: [] for task in splits}
    for task, pairs in splits.items() if {"variants", "curves"} & set(wanted) else ():
        for number, pair in enumerate(pairs):
            experiment = Experiment(original, *pair)
            if "variants" in wanted:
                results[task].append(tables(experiment))
            if "curves" in wanted and number == 0:
                curves(experiment, arguments.figures / f"{task}.png")
    if "variants" in wanted:
        header("Original filters", *results)
        for name in next(iter(results.values()))[0]:
            row(name, *(np.mean([run[name] for run in runs]) for runs in results.values()))
    if "classifiers" in wanted and not arguments.full:
        header("Task", "Classifier", "Accuracy", "Training, s", "Peak memory, MB", "File, MB")
        for task, folder in folders.items():
            row(
                task,
                "original filters",
                *classify(pw.ObjectToClassClassifier(filters=original), folder),
            )
            row(task, "learned filters", *classify(pw.ObjectToClassClassifier(), folder))
            row(task, "combined", *classify(pw.ImageClassifier(), folder))


if __name__ == "__main__":
    main()
