"""Filters for an object bank, learned without labels: clusters of whitened HOG patches."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from partwise import _core
from partwise._util.arrays import Floats

_WHITENING_FLOOR = 0.3
"""As a share of the mean variance. It keeps noise from being amplified."""
_DIMENSIONS = 256
_STEPS = 10


def learn_filters(patches: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Spherical k-means. A filter's response is its centre's product with the whitened patch."""
    centred = patches - patches.mean(axis=0)
    columns = np.ascontiguousarray(centred.T)
    variances, axes = eigh(_core.dot_products(columns, columns).astype(float) / len(patches))
    scales = (np.maximum(variances, 0) + _WHITENING_FLOOR * variances.mean() + 1e-12) ** -0.5
    whitening = np.ascontiguousarray((axes * scales).T[-_DIMENSIONS:], np.float32)
    points = _core.dot_products(centred, whitening)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-6
    centres = points[rng.choice(len(points), count, replace=count > len(points))]
    for _ in range(_STEPS):
        labels = _core.dot_products(points, centres).argmax(axis=1)
        members = csr_array(
            (np.ones(len(points), np.float32), (labels, np.arange(len(points)))),
            (count, len(points)),
        )
        centres = members @ points + centres
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-6
    return centres @ whitening
