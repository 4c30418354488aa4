"""Principal components and bandwidths, taken from the data."""

import numpy as np
from scipy.linalg import eigh

from partwise import _core
from partwise._util.arrays import Array, Floats

_BANDWIDTH_SAMPLE = 500


def principal_axes(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` orthonormal rows that span most of the variance, by subspace iteration."""
    centred = rows - rows.mean(axis=0)
    transposed = np.ascontiguousarray(centred.T)
    mixtures = rng.standard_normal((min(count + 16, *rows.shape), len(rows)), np.float32)
    for _ in range(2):
        axes = _orthonormal(_core.dot_products(mixtures, transposed))
        mixtures = _core.dot_products(axes, centred)
    return _orthonormal(_core.dot_products(mixtures, transposed))[:count]


def whitened_axes(rows: Floats, count: int, power: float, rng: np.random.Generator) -> Floats:
    return whitened(principal_axes(rows, count, rng), rows, power)


def whitened(axes: Floats, rows: Floats, power: float) -> Floats:
    """Axes over their spreads to `power`, so that the first few do not decide alone."""
    spreads: Array = _core.dot_products(rows, axes).std(axis=0) + 1e-9
    return axes * (spreads / spreads.max() + 1e-3)[:, None] ** -power


def _orthonormal(rows: Floats) -> Floats:
    """The strongest direction first; those without variance become zero."""
    wide = rows.astype(np.float64)
    values, vectors = eigh(wide @ wide.T)
    scales = np.where(values > 1e-10 * values[-1], np.maximum(values, 1e-30) ** -0.5, 0)
    return ((vectors * scales).T[::-1] @ wide).astype(np.float32)


def typical_square_distance(rows: Array, rng: np.random.Generator) -> float:
    """The median over pairs of different rows, or 1 if there are none."""
    chosen = rows[rng.permutation(len(rows))[:_BANDWIDTH_SAMPLE]]
    chosen = (chosen - chosen.mean(axis=0, dtype=np.float64)).astype(np.float32)
    # Norms from the same products leave equal rows exactly 0 apart.
    products = _core.dot_products(chosen, chosen)
    norms = products.diagonal()
    squares = (norms[:, None] + norms - 2 * products)[np.tri(len(norms), k=-1, dtype=bool)]
    distinct = squares[squares > 1e-6 * np.median(norms) + 1e-24]
    return float(np.median(distinct)) if len(distinct) else 1.0
