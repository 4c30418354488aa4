"""Kernel ridge regression on many examples, of which only some become support vectors."""

from itertools import compress

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import ssyrk

from partwise._util.arrays import Array, Floats
from partwise._util.threads import map_in_order
from partwise.learning.mining import ExampleKernel
from partwise.learning.svm import FOLDS, WITHOUT_EACH_FOLD

_BATCH = 1024


def fit_ridge(
    kernel: ExampleKernel,
    examples: Array,
    centres: Array,
    targets: Array,
    folds: Array,
    ridge: float,
    lessons: Array = WITHOUT_EACH_FOLD,
) -> Floats:
    """Outputs x centres of weights, from the folds of each of `lessons` (the Nystrom method).

    `examples` and `centres` are indices, and `targets` and `folds` belong to the examples. As for
    the SVM, the sum of an output's weights is its intercept.
    """
    gram, count = kernel.gram(centres) + 1, len(centres)
    gram[np.diag_indices_from(gram)] += 0.01  # Centres may be all but equal.
    root = cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    against = kernel.against(centres)

    def sums(fold: int) -> tuple[Floats, Floats]:
        """Of the normal equations, in the coordinates where the kernel is a dot product."""
        squares = np.zeros((count, count), np.float32, order="F")
        products, own = (
            np.zeros((count, targets.shape[1]), np.float32),
            np.flatnonzero(folds == fold),
        )
        for rows in np.array_split(own, 1 + len(own) // _BATCH) if len(own) else ():
            values = against(examples[rows]).T + 1
            values = solve_triangular(
                root, values, lower=True, overwrite_b=True, check_finite=False
            )
            squares = ssyrk(1, values, 1, squares, overwrite_c=True)
            products += values @ targets[rows].astype(np.float32)
        return squares, products

    by_fold = list(map_in_order(sums, range(FOLDS)))

    def learn(used: Array) -> Floats:
        squares = np.eye(count, dtype=np.float32, order="F") * np.float32(ridge)
        others = list(compress(by_fold, used))
        for own, _ in others:
            squares += own
        factor = cho_factor(squares, overwrite_a=True, check_finite=False)
        weights = cho_solve(factor, sum(products for _, products in others), check_finite=False)
        return solve_triangular(root, weights, "T", lower=True, check_finite=False).T

    return np.array(list(map_in_order(learn, lessons)))
