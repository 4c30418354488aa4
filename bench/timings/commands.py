"""Each command from start to finish, beside the part of its work that cannot be avoided."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import partwise as pw
from common import header, row
from partwise._util.threads import map_in_order
from partwise.demo import draw_dataset
from timings import SIZES, Timed, figure, in_turn, photo, timed

_COPIES = {"160x120": 4000, "640x480": 400, "12 MP": 6}


def _python(folder: Path, *arguments: object) -> Timed:
    command = [sys.executable, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def _row(command: str, ours: Timed, limits: dict[str, Timed]) -> None:
    own, *others = in_turn(ours, *limits.values(), least=1)
    limit, name = max(zip(others, limits, strict=True))
    row(command, figure(own / 1000), name, figure(limit / 1000), f"{limit / own:.2f}")


def _decode(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path))


def _folder_of_photos(folder: Path, name: str, detector: pw.Detector) -> None:
    files = [folder / name / f"{number}.jpg" for number in range(_COPIES[name])]
    files[0].parent.mkdir()
    for number, file in enumerate(files):
        if number < 2:
            Image.fromarray(photo(SIZES[name], number)).save(file, quality=90)
        else:
            file.hardlink_to(files[number % 2])
    images = [_decode(file) for file in files[:2]] * (len(files) // 2)
    for threads in (1, 2):
        pw.set_threads(threads)
        command = "-m", "partwise", "predict", "person", name, "--json", "--threads", threads
        limits = {
            "decoding": timed(lambda: list(map_in_order(lambda f: _decode(f).size, files))),
            "detection": timed(lambda: list(detector.detect_many(images))),
        }
        _row(
            f"predict, {len(files)} x {name}, {threads} threads", _python(folder, *command), limits
        )


def run(folder: Path, _: Path) -> None:
    header("Command", "Seconds", "Limit", "Its time", "Ratio")
    for name in SIZES:
        _folder_of_photos(folder, name, pw.load("person"))
    data = pw.Dataset([replace(sample, split="train") for sample in draw_dataset(200)])
    data.export("voc", folder / "data")
    loaded, detector = pw.load_dataset(folder / "data"), pw.Detector()
    imports = {"importing NumPy and Pillow": _python(folder, "-c", "import numpy, PIL.Image")}
    decoding = timed(lambda: list(map_in_order(lambda sample: _decode(sample.image).size, loaded)))
    for command, limits in {
        "--help": {"starting Python": _python(folder, "-c", "pass")},
        "info person": imports,
        "predict person 640x480/0.jpg": imports,
        "dataset data": {"decoding": decoding},
        "train data -o model": {"Detector.fit": timed(detector.fit, loaded)},
        "evaluate model data": {"Detector.evaluate": timed(detector.evaluate, loaded)},
        "explain model data": {"Detector.evaluate": timed(detector.evaluate, loaded)},
        "demo": {"Detector.fit": timed(pw.Detector().fit, data.subset(range(48)))},
    }.items():
        _row(command, _python(folder, "-m", "partwise", *command.split()), limits)
