"""Part weights by the paper's normalised stochastic gradient ascent (its equations 19 to 23).

The objective is linear, so its optimum puts all weight on one part, and the printed update lets
weights go negative. Here each step is projected onto the simplex, the two kinds of pair are drawn
equally often, and the caller stops the ascent by validation.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise.models.types import KernelTerm

_BATCH = 16
_STEPS = 40
_STRIDE = 0.15
"""How far the weights move between two validations."""


def ascend(
    terms: Sequence[KernelTerm], vectors: Sequence[Array], positive: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """Weights ever further from uniform. `vectors` holds the examples of each part's term."""
    units = [[KernelTerm(term.size, term.base, term.gamma)] for term in terms]
    positives, negatives = np.flatnonzero(positive), np.flatnonzero(~positive)

    def gradient() -> Array:
        first, second, other = (
            rng.choice(group, _BATCH) for group in (positives, positives, negatives)
        )
        signs = np.hstack([first[:, None] != second, -np.ones((_BATCH, _BATCH))])
        likeness = [
            _core.StructureKernel(unit, rows[np.r_[second, other]])(rows[first])
            for unit, rows in zip(units, vectors, strict=True)
        ]
        values = (signs * likeness).mean(axis=(1, 2))
        return values - values.mean()

    rate = (
        _STRIDE
        / _STEPS
        / max(float(np.linalg.norm(np.mean([gradient() for _ in range(_STEPS)], axis=0))), 1e-12)
    )
    weights = np.full(len(terms), 1 / len(terms))
    while True:
        for _ in range(_STEPS):
            weights = onto_simplex(weights + rate * gradient())
        yield weights


def onto_simplex(values: Array) -> Array:
    """The nearest point whose values are not negative and sum to 1."""
    shifts = (np.cumsum(np.sort(values)[::-1]) - 1) / np.arange(1, len(values) + 1)
    return np.maximum(values - shifts.max(), 0)
