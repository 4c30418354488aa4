"""The three kernels on their own."""

from pathlib import Path

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

import partwise as pw
from common import header, row
from timings import figure, in_turn, settings, timed


def _sum_of_rbf_kernels(roots: np.ndarray, parts: np.ndarray, layouts: np.ndarray) -> np.ndarray:
    gram = rbf_kernel(roots)
    for blocks, weight in ((parts, 1 / parts.shape[1]), (layouts, 0.1)):
        for block in blocks.swapaxes(0, 1):
            gram += weight * rbf_kernel(block)
    return gram


def _intersections(sets: list[np.ndarray]) -> np.ndarray:
    """The same match over dense histograms, on three grids of five levels."""
    gram = np.zeros((len(sets), len(sets)), np.float32)
    for shift in (0, 0.3, 0.6):
        for level in range(5):
            bins = [(own * 2**level + shift).astype(int) @ [1, 2**level + 1] for own in sets]
            counts = np.array(
                [np.bincount(own, minlength=(2**level + 1) ** 2) for own in bins], np.int16
            )
            gram += [np.minimum(own, counts).sum(axis=1, dtype=np.int32) for own in counts]
    return gram


def _class_distances(samples: np.ndarray) -> np.ndarray:
    nearest = [
        euclidean_distances(block, squared=True).reshape(len(block), 10, -1).min(axis=2)
        for block in samples.swapaxes(0, 1)
    ]
    return np.hstack(nearest) @ np.hstack(nearest).T


def run(*_: Path) -> None:
    header("Kernel", "Objects", "Set", "Threads", "Python, ms", "Peer", "Its time", "Ratio")
    rng = np.random.default_rng(0)
    for instructions, threads in settings():
        for count in (100, 4000):
            objects = tuple(rng.random((count, *s), np.float32) for s in ((128,), (6, 48), (6, 3)))
            sets = list(rng.random((count // 2, 300, 2), np.float32))
            samples = rng.random((count // 2, 40, 252), np.float32)
            labels = np.arange(10).repeat(count // 20)
            for name, size, ours, peer, theirs in [
                (
                    "structure",
                    count,
                    timed(pw.kernels.structure, objects),
                    "rbf_kernel",
                    timed(_sum_of_rbf_kernels, *objects),
                ),
                (
                    "pyramid_match",
                    len(sets),
                    timed(pw.kernels.PyramidMatchKernel(levels=5).fit_transform, sets),
                    "NumPy",
                    timed(_intersections, sets),
                ),
                (
                    "object_to_class",
                    len(samples),
                    timed(pw.kernels.ObjectToClassKernel().fit_transform, samples, labels),
                    "euclidean_distances",
                    timed(_class_distances, samples),
                ),
            ]:
                own, other = in_turn(ours, theirs)
                row(
                    name,
                    size,
                    instructions,
                    threads,
                    figure(own),
                    peer,
                    figure(other),
                    f"{other / own:.1f}",
                )
