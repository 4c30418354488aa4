"""The sections of speed.py."""

import ctypes
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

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


def python_run(folder: Path, *arguments: object) -> Timed:
    command = [sys.executable, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def cpp_calls(build: Path) -> ctypes.CDLL:
    """Functions that return the seconds which a call of the C++ library took."""
    calls = ctypes.CDLL(str(build / "bench/libcalls.so"))
    for name in ("detect", "hog", "shrink", "transform"):
        getattr(calls, name).restype = ctypes.c_double
    return calls


def photo_files(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    """A new folder in which the two photos take turns."""
    files = [folder / f"{number}.jpg" for number in range(count)]
    folder.mkdir()
    for number, file in enumerate(files):
        if number < 2:
            Image.fromarray(photo(size, number)).save(file, quality=90)
        else:
            file.hardlink_to(files[number % 2])
    return files


def decode(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path))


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
