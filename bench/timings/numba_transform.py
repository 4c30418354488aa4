"""Felzenszwalb and Huttenlocher's distance transform in Numba, with the same three results."""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np


def _along_rows(scores: np.ndarray, cost: float) -> tuple[np.ndarray, np.ndarray]:
    rows, count = scores.shape
    best, sources = np.empty_like(scores), np.empty(scores.shape, np.int32)
    for y in numba.prange(rows):
        line, peaks, starts = scores[y], np.zeros(count, np.int32), np.empty(count + 1)
        last, starts[0], starts[1] = 0, -np.inf, np.inf
        for q in range(1, count):
            while True:
                r = peaks[last]
                crossing = (line[r] - line[q] + cost * (q * q - r * r)) / (2 * cost * (q - r))
                if crossing > starts[last]:
                    break
                last -= 1
            last += 1
            peaks[last], starts[last], starts[last + 1] = q, crossing, np.inf
        last = 0
        for p in range(count):
            while starts[last + 1] < p:
                last += 1
            sources[y, p] = peaks[last]
            best[y, p] = line[peaks[last]] - cost * (p - peaks[last]) ** 2
    return best, sources


@cache
def numba_transform(threads: int) -> Callable[[np.ndarray, float], tuple[np.ndarray, ...]]:
    along_rows = numba.njit(parallel=threads > 1)(_along_rows)

    @numba.njit
    def transform(scores: np.ndarray, cost: float) -> tuple[np.ndarray, ...]:
        across, columns = along_rows(scores, cost)
        best, rows = along_rows(across.T.copy(), cost)
        rows, x = rows.T.copy(), np.empty_like(columns)
        for i in range(len(x)):
            for j in range(x.shape[1]):
                x[i, j] = columns[rows[i, j], j]
        return best.T.copy(), x, rows

    transform(np.zeros((2, 2), np.float32), 1.0)
    return transform
