"""The sections of speed.py."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import cv2
import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images
from threadpoolctl import threadpool_limits

import partwise as pw
from common import seconds, vector_instruction_sets
from partwise import _core

SIZES = {"160x120": (160, 120), "640x480": (640, 480), "12 MP": (4000, 3000)}
Timed = Callable[[], float]


def photo(size: tuple[int, int], index: int = 0) -> np.ndarray:
    """A large one is tiled, so that it has detail at every scale."""
    pixels = np.asarray(Image.fromarray(load_sample_images().images[index % 2]).resize((640, 480)))
    if size[0] <= 640:
        return np.array(Image.fromarray(pixels).resize(size))
    return np.tile(pixels, (7, 7, 1))[: size[1], : size[0]].copy()


def timed(work: Callable[..., object], *arguments: object) -> Timed:
    return partial(seconds, partial(work, *arguments))


def in_turn(*contestants: Timed, least: float = 0.15) -> list[float]:
    """Median milliseconds. They take turns, so that a busy moment of the machine hits all."""
    times: list[list[float]] = [[] for _ in contestants]
    while len(times[0]) < (3 if sum(map(sum, times)) < 4 else 1) or sum(
        map(sum, times)
    ) < least * len(times):
        for own, contestant in zip(times, contestants, strict=True):
            first = contestant()
            own.append(contestant() if first < 0.2 else first)  # Its own data is in the cache.
    return [1000 * statistics.median(own) for own in times]


def settings() -> Iterator[tuple[str, int]]:
    """Each instruction set on one and two threads, set for the peers too where they allow it."""
    for instructions, threads in product(vector_instruction_sets(), (1, 2)):
        _core.use_instruction_set(instructions)
        pw.set_threads(threads)
        cv2.setNumThreads(threads)
        with threadpool_limits(threads):
            yield instructions, threads


def figure(value: float) -> str:
    return f"{value:.3g}" if value < 1000 else f"{value:,.0f}"
