"""Each command from start to finish, beside the part of its work that cannot be avoided."""

from dataclasses import replace
from pathlib import Path

import partwise as pw
from common import header, row
from partwise._util.threads import map_in_order
from partwise.demo import draw_dataset
from timings import SIZES, Timed, decode, figure, in_turn, photo_files, python_run, timed

_COPIES = {"160x120": 4000, "640x480": 400, "12 MP": 6}


def _row(command: str, ours: Timed, limits: dict[str, Timed]) -> None:
    own, *others = in_turn(ours, *limits.values(), least=1)
    limit, name = max(zip(others, limits, strict=True))
    row(command, figure(own / 1000), name, figure(limit / 1000), f"{limit / own:.2f}")


def _folder_of_photos(folder: Path, name: str, detector: pw.Detector) -> None:
    files = photo_files(folder / name, SIZES[name], _COPIES[name])
    images = [decode(file) for file in files[:2]] * (len(files) // 2)
    for threads in (1, 2):
        pw.set_threads(threads)
        command = "-m", "partwise", "predict", "person", name, "--json", "--threads", threads
        limits = {
            "decoding": timed(lambda: list(map_in_order(lambda f: decode(f).size, files))),
            "detection": timed(lambda: list(detector.detect_many(images))),
        }
        _row(
            f"predict, {len(files)} x {name}, {threads} threads",
            python_run(folder, *command),
            limits,
        )


def run(folder: Path, _: Path) -> None:
    header("Command", "Seconds", "Limit", "Its time", "Ratio")
    for name in SIZES:
        _folder_of_photos(folder, name, pw.load("person"))
    data = pw.Dataset([replace(sample, split="train") for sample in draw_dataset(200)])
    data.export("voc", folder / "data")
    loaded, detector = pw.load_dataset(folder / "data"), pw.Detector()
    imports = {"importing NumPy and Pillow": python_run(folder, "-c", "import numpy, PIL.Image")}
    decoding = timed(lambda: list(map_in_order(lambda sample: decode(sample.image).size, loaded)))
    for command, limits in {
        "--help": {"starting Python": python_run(folder, "-c", "pass")},
        "info person": imports,
        "predict person 640x480/0.jpg": imports,
        "dataset data": {"decoding": decoding},
        "train data -o model": {"Detector.fit": timed(detector.fit, loaded)},
        "evaluate model data": {"Detector.evaluate": timed(detector.evaluate, loaded)},
        "explain model data": {"Detector.evaluate": timed(detector.evaluate, loaded)},
        "demo": {"Detector.fit": timed(pw.Detector().fit, data.subset(range(48)))},
    }.items():
        _row(command, python_run(folder, "-m", "partwise", *command.split()), limits)
