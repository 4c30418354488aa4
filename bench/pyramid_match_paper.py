"""The pyramid match paper's experiments: agreement with the optimal matching, time, recognition."""

from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import partwise as pw
from common import classify, header, parser_for, row, seconds
from partwise.classification.descriptors import fit_descriptors
from partwise.kernels import PyramidMatchKernel


def optimal_cost(a: np.ndarray, b: np.ndarray) -> float:
    distances = cdist(a, b, "cityblock")
    return distances[linear_sum_assignment(distances)].sum()


def agreement(_: Path) -> None:
    """Spearman's correlation over all pairs of 50 sets of random points in the plane."""
    rng = np.random.default_rng(0)
    shapes = rng.uniform(1, 1000, (5, 50, 2))
    cases = {
        "100 points each": [rng.uniform(1, 1000, (100, 2)) for _ in range(50)],
        "5 to 100 points": [rng.uniform(1, 1000, (n, 2)) for n in rng.integers(5, 101, 50)],
        "Five shapes of 50, with up to 100 of clutter": [
            np.vstack([rng.normal(shapes[i % 5], 5), rng.uniform(1, 1000, (rng.integers(101), 2))])
            for i in range(50)
        ],
    }
    header(
        "Sets", "Implied cost against optimal cost", "Kernel against optimal cost a pair, negated"
    )
    first, second = np.triu_indices(50, 1)
    for name, sets in cases.items():
        kernel = PyramidMatchKernel(grids=8)
        gram = kernel.fit_transform(sets)[first, second]
        pairs = [(sets[i], sets[j]) for i, j in zip(first, second, strict=True)]
        best = np.array([optimal_cost(*pair) for pair in pairs])
        implied = [kernel.matching(*pair).cost for pair in pairs]
        row(
            name,
            spearmanr(implied, best)[0],
            -spearmanr(gram, best / [min(map(len, pair)) for pair in pairs])[0],
        )


def growth(_: Path) -> None:
    header("Points a set", "Gram matrix of 100 sets, ms", "One optimal matching, ms")
    for size in (150, 1500, 15000):
        sets = np.random.default_rng(0).normal(size=(100, size, 10)).astype(np.float32)
        ours = min(seconds(lambda sets=sets: pw.kernels.pyramid_match(sets)) for _ in range(3))
        best = (
            f"{1000 * seconds(lambda sets=sets: optimal_cost(*sets[:2])):.1f}"
            if size < 5000
            else ""
        )
        row(size, round(1000 * ours), best)


def recognition(material: Path) -> None:
    header("Task", "Bins", "Accuracy", "Training, s", "Peak memory, MB", "File, MB")
    for task, bins in [
        ("caltech101", "uniform"),
        ("caltech101", "vocabulary"),
        ("caltech101", "auto"),
        ("scene15", "auto"),
    ]:
        row(task, bins, *classify(pw.PyramidMatchClassifier(bins), material / "data" / task))


def unseen_objects(material: Path) -> None:
    """Each of the 80 objects is left out in turn. The descriptors and grids use no labels."""
    data = pw.load_dataset(material / "data/eth80")
    describe = fit_descriptors(data.images, "uniform", np.random.default_rng(0)).describe
    gram = pw.kernels.pyramid_match(
        [describe(image) for image in data.images],
        bins="uniform",
        grids=pw.PyramidMatchClassifier().grids,
    )
    groups = [path.name.split("-")[0] for path in data.images]
    svm = OneVsRestClassifier(SVC(C=10, kernel="precomputed"))
    scores = cross_val_score(svm, gram, data.labels, groups=groups, cv=LeaveOneGroupOut())
    print(f"\neth80, uniform bins: {scores.mean():.3f}")


def main() -> None:
    tables = {f.__name__: f for f in (agreement, growth, recognition, unseen_objects)}
    parser = parser_for(__doc__)
    parser.add_argument("--tables", default=",".join(tables))
    arguments = parser.parse_args()
    for name in arguments.tables.split(","):
        tables[name](arguments.material)


if __name__ == "__main__":
    main()
