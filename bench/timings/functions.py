"""Each function on images, through Python and C++."""

import ctypes
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import partwise as pw
from common import header, row
from dlib_detector import DlibDetector, any_template
from timings import SIZES, Timed, cpp_calls, figure, in_turn, photo, settings, timed
from timings.numba_transform import numba_transform

Contest = tuple[str, Timed, Timed, str, Timed]


def run(folder: Path, build: Path) -> None:
    calls, peers = cpp_calls(build), ctypes.CDLL(str(build / "bench/libpeers.so"))
    template = any_template()
    person = pw.load("person").families_[0]
    for count in (1, 20):
        classes = (replace(person.classes[0], name=str(number)) for number in range(count))
        pw.Detector.of(replace(person, classes=(one,)) for one in classes).save(folder / str(count))
    header("Function", "Input", "Set", "Threads", "Python, ms", "C++", "Peer", "Its time", "Ratio")
    for instructions, threads in settings():
        calls.configure(instructions.encode(), threads)
        inputs = [(f"{name} colour", photo(size)) for name, size in SIZES.items()]
        inputs += [(name.replace("colour", "grey"), image[..., 1].copy()) for name, image in inputs]
        contests = [
            (name, _on_image(image, calls, peers, folder, template)) for name, image in inputs
        ]
        contests += [
            (f"{w}x{h}", _on_scores((h, w), calls, threads)) for w, h in ((640, 480), (1000, 1000))
        ]
        for subject, group in contests:
            for name, python, cpp, peer, theirs in group:
                times = in_turn(python, cpp, theirs)
                ours, core, other = map(figure, times)
                row(
                    name,
                    subject,
                    instructions,
                    threads,
                    ours,
                    core,
                    peer,
                    other,
                    f"{times[2] / times[0]:.1f}",
                )


def _on_image(
    image: np.ndarray, calls: Any, peers: Any, folder: Path, template: DlibDetector
) -> Iterator[Contest]:
    height, width, channels = np.atleast_3d(image).shape
    raw = image.ctypes, height, width, channels
    shrunk = round(0.7 * width), round(0.7 * height)
    opencv = timed(partial(cv2.resize, interpolation=cv2.INTER_AREA), image, shrunk)
    yield "resize", timed(pw.resize, image, 0.7), partial(calls.shrink, *raw), "OpenCV", opencv
    if channels == 3:
        peers.dlib_set_image(image.ctypes, width, height)
    else:
        peers.dlib_set_grey_image(image.ctypes, width, height)
    fhog = timed(peers.dlib_hog if channels == 3 else peers.dlib_grey_hog)
    yield "hog", timed(pw.hog, image), partial(calls.hog, *raw, 1), "dlib", fhog
    units = np.array([level.unit for level in pw.hog_pyramid(image)])
    area = float(((8 / units) ** 2).sum())
    pyramid = timed(pw.hog_pyramid, image), partial(calls.hog, *raw, len(units))
    yield "hog_pyramid", *pyramid, "dlib's HOG of that area", lambda: area * fhog()
    for count in (1, 20)[: 1 if width > 640 and channels == 1 else 2]:
        detector = pw.load(folder / str(count))
        calls.load(bytes(folder / str(count)))
        scaled = template.prepare(image, template.side / detector.families_[0].star.min_size)
        theirs = timed(template.run_copies, scaled, count)
        yield (
            f"detect, {count}",
            timed(detector.detect, image),
            partial(calls.detect, *raw),
            "dlib",
            theirs,
        )


def _on_scores(shape: tuple[int, int], calls: Any, threads: int) -> Iterator[Contest]:
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(shape, np.float32)
    points = np.where(rng.random(shape) < 1e-4, 0, -1e6).astype(np.float32)
    for name, scores, cost in (
        ("noise", noise, 1.0),
        ("noise", noise, 0.02),
        ("few points", points, 1.0),
    ):
        yield (
            f"distance_transform, {name}, cost {cost}",
            timed(pw.distance_transform, scores, (cost, 0, cost, 0)),
            partial(calls.transform, scores.ctypes, *shape, ctypes.c_float(cost)),
            "Numba",
            timed(numba_transform(threads), scores, cost),
        )
