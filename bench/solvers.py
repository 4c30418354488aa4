"""Every SVM of one detector's training, solved by our solvers and by scikit-learn's."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.svm import SVC, LinearSVC

import partwise as pw
from common import header, load_task, parser_for, row, seconds
from partwise import _core


def linear(
    cells: np.ndarray, _: Any, __: Any, labels: np.ndarray, costs: np.ndarray, *___: Any
) -> None:
    used = costs > 0
    LinearSVC(loss="hinge", tol=0.04).fit(cells[used] / 127, labels[used], costs[used])


def kernel(gram: np.ndarray, labels: np.ndarray, costs: np.ndarray, *_: Any) -> None:
    used = costs > 0
    SVC(kernel="precomputed", tol=0.02).fit(gram[used][:, used], labels[used], costs[used])


def main() -> None:
    times = defaultdict(list)

    def side_by_side(name: str, library: Callable[..., None]) -> Callable[..., Any]:
        ours = getattr(_core, name)

        def solve(*arguments: Any) -> Any:
            times[name].append([seconds(lambda f=f: f(*arguments)) for f in (ours, library)])
            return ours(*arguments)

        return solve

    train, _ = load_task(parser_for(__doc__).parse_args().material, "pennfudan")
    for name, library in (("fit_linear_svm", linear), ("fit_kernel_svm", kernel)):
        setattr(_core, name, side_by_side(name, library))
    pw.set_threads(1)
    warnings.simplefilter("ignore")
    pw.Detector().fit(train)
    header("Solver", "Problems", "Ours, s", "scikit-learn's, s")
    for name, pairs in times.items():
        row(name, len(pairs), *np.sum(pairs, axis=0))


if __name__ == "__main__":
    main()
