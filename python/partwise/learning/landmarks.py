"""Kernel machines for more examples than a Gram matrix can hold.

Every example is learned from, but only the landmarks get coefficients (Williams and Seeger, 2001).
With the squared loss, the examples add up to one matrix of landmarks x landmarks, so the time grows
only with their number (Rifkin, Yeo and Poggio, 2003).
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve

from partwise._util.arrays import Array, Floats
from partwise._util.disk_cache import DiskCache
from partwise._util.progress import step, track
from partwise.learning.one_against_rest import CentredSum, Machines, costs_to_try
from partwise.learning.svm import FOLDS

_LANDMARKS = 5000
_BATCH = 1024
_COSTS = (0.03, 0.2, 2.0, 30.0)
"""The squared loss needs lower ones than the hinge, where classes overlap."""
_JITTER = 1e-3
"""Equal landmarks would make the equations singular."""


def choose_landmarks(codes: Array, rng: np.random.Generator) -> Array | None:
    """None if all examples can be used. A class's share goes by the square root of its size."""
    sizes = np.bincount(codes)
    count = max(_LANDMARKS, len(sizes))
    if len(codes) <= count:
        return None
    order = np.lexsort((rng.random(len(codes)), codes))
    ranks = np.arange(len(codes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.sort(order[np.argsort(ranks / np.sqrt(sizes[codes[order]]), kind="stable")[:count]])


def batches_beside(landmarks: Array, members: Array) -> Iterator[Array]:
    """The members that are no landmarks."""
    others = np.setdiff1d(members, landmarks)
    return (others[first : first + _BATCH] for first in range(0, len(others), _BATCH))


def fit_on_landmarks(
    kernel: CentredSum,
    landmarks: Array,
    values_of: Callable[[Array], list[Floats]],
    codes: Array,
    folds: Array,
    cost: float | None,
) -> Machines:
    """`kernel` is that between the landmarks; `values_of` gives its terms for other examples."""
    costs, classes, cache = costs_to_try(cost, _COSTS), np.arange(codes.max() + 1), DiskCache()
    size = len(landmarks) + 1  # The last unknown is the bias.

    def rows_of(fold: int) -> Iterator[tuple[Array, Array]]:
        yield landmarks[folds[landmarks] == fold], kernel.gram[folds[landmarks] == fold]
        for batch in batches_beside(landmarks, np.flatnonzero(folds == fold)):
            with step(0):
                rows = kernel.rows(values_of(batch))
            yield batch, rows

    def solve(products: Array, moments: Array, value: float) -> Array:
        system = np.zeros((size, size), order="F")
        system[:-1, :-1], system[-1, -1] = kernel.gram, 1
        system[np.diag_indices(size)] += _JITTER
        system /= 2 * value
        system += products
        return cho_solve(cho_factor(system, overwrite_a=True), moments)

    # For each fold, and for all: the sums of rows times rows, and of rows times targets.
    products, moments = np.zeros((size, size), order="F"), np.zeros((FOLDS, size, len(classes)))
    kept = []
    for fold in track(range(FOLDS), "comparing with the landmarks", FOLDS, 0.9):
        own, batches = np.zeros_like(products), []
        for batch, centred in rows_of(fold):
            halves = np.column_stack([centred, np.ones(len(batch), np.float32)]).astype(np.float16)
            rows = halves.astype(float)
            own = blas.dsyrk(1, rows.T, 1, own, overwrite_c=True) if len(batch) else own
            moments[fold] += rows.T @ np.where(codes[batch, None] == classes, 1.0, -1.0)
            batches.append((batch, cache.put(halves)))
        products += own
        kept.append((cache.put(own.T), batches))
    del own

    margins = np.empty((len(costs), len(codes), len(classes)), np.float32)
    for fold, (stored, batches) in enumerate(track(kept, "training", FOLDS)):
        others = products - stored().T, moments.sum(axis=0) - moments[fold]
        weights = np.array([solve(*others, value) for value in costs], np.float32)
        for batch, stored_rows in batches:
            margins[:, batch] = stored_rows().astype(np.float32) @ weights
    best = (margins.argmax(axis=2) == codes).mean(axis=1).argmax()
    weights = solve(products, moments.sum(axis=0), costs[best]).astype(np.float32)
    return kernel.machines(weights[:-1].T, weights[-1], margins[best])
