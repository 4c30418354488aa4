"""Each kind of trained detector, through Python, C++ and the command line, on one thread."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import partwise as pw
from common import header, row, seconds
from partwise import _core
from partwise.demo import draw_dataset
from timings import SIZES, cpp_calls, decode, figure, in_turn, photo_files, python_run

_KINDS: dict[str, dict[str, Any]] = {
    "HOG": {},
    "rotations": {"rotations": 4},
    "mobilenet": {"backbone": "mobilenet"},
}
_COPIES = {"160x120": 500, "640x480": 100, "12 MP": 2}


def run(folder: Path, build: Path) -> None:
    calls = cpp_calls(build)
    calls.configure(_core.instruction_set().encode(), 1)
    pw.set_threads(1)
    files = {name: photo_files(folder / name, SIZES[name], n) for name, n in _COPIES.items()}
    header("Detector", "Training, s", "Input", "Python, ms", "Command line", "C++")
    for kind, options in _KINDS.items():
        detector = pw.Detector(**options)
        training = seconds(partial(detector.fit, draw_dataset(40)))
        detector.save(folder / kind)
        if in_cpp := "backbone" not in options:  # Only Python runs a network.
            calls.load(bytes(folder / kind))
        for name, own in files.items():
            images = [decode(file) for file in own[:2]]
            command = "-m", "partwise", "predict", kind, name, "--json", "--threads", 1
            ways = [partial(_in_python, detector, images), python_run(folder, *command)]
            if in_cpp:
                ways.append(partial(_in_cpp, calls, images))
            times = np.divide(in_turn(*ways), [2, len(own), 2][: len(ways)])
            row(kind, figure(training), name, *map(figure, times))


def _in_python(detector: pw.Detector, images: list[np.ndarray]) -> float:
    return sum(seconds(partial(detector.detect, image)) for image in images)


def _in_cpp(calls: Any, images: list[np.ndarray]) -> float:
    return sum(calls.detect(image.ctypes, *image.shape) for image in images)
