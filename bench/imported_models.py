"""Published DPM models, HOG and correlation, beside OpenCV, dlib and OpenBLAS."""

import ctypes
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import partwise as pw
from common import (
    VOC_CLASSES,
    decoded,
    header,
    load_task,
    ms_each,
    parser_for,
    peak_mb,
    row,
    seconds,
    vector_instruction_sets,
)
from partwise import _core
from partwise.detection.evaluation import Ranking, Truth
from partwise.detection.options import DetectOptions

SGEMM = """
import timeit, numpy, threadpoolctl
a = numpy.ones((2048, 2048), numpy.float32)
best = min(timeit.repeat(lambda: a @ a.T.copy(), number=1, repeat=7))
copy = min(timeit.repeat(lambda: a.T.copy(), number=1, repeat=7))
print(threadpoolctl.threadpool_info()[0]["architecture"], 2048**3 / (best - copy))
"""


class Peers:
    def __init__(self, build: Path, model: Path) -> None:
        self.library = ctypes.CDLL(str(build / "bench/libpeers.so"))
        self.library.opencv_load(bytes(model))

    def opencv(self, image: np.ndarray) -> np.ndarray:
        out = np.zeros((1000, 5))
        count = self.library.opencv_detect(image.ctypes, *image.shape[1::-1], out.ctypes, len(out))
        return out[np.argsort(-out[:count, 4])]

    def dlib_hog_ms(self, image: np.ndarray) -> float:
        self.library.dlib_set_image(image.ctypes, *image.shape[1::-1])
        return ms_each(lambda _: self.library.dlib_hog(), range(10))


def to_bgr(images: list[np.ndarray]) -> list[np.ndarray]:
    return [image[..., ::-1].copy() for image in images]


def speed(peers: Peers, models: dict[str, pw.Detector], inputs: dict[str, list]) -> None:
    names = vector_instruction_sets()
    header("Model", "Images", "OpenCV's T, ms", *(f"{n}, ms" for n in names), "Two threads")
    for images_name, images in inputs.items():
        reference = ms_each(peers.opencv, to_bgr(images), 1)
        for model_name, model in models.items():
            cells = []
            for name in names:
                _core.use_instruction_set(name)
                one = ms_each(model.detect, images)
                cells.append(f"{one:.1f} ({one / reference:.3f} T)")
            pw.set_threads(2)
            gain = one / ms_each(model.detect, images)
            pw.set_threads(1)
            row(model_name, images_name, f"{reference:.0f}", *cells, f"{gain:.2f}x")


def building_blocks(peers: Peers, build: Path, photos: list[np.ndarray]) -> None:
    header("Set", "HOG, ms", "dlib's", "float32, G/s", "sgemm's", "Share", "int8, G/s")
    theirs = np.mean([peers.dlib_hog_ms(photo) for photo in photos])
    for name in vector_instruction_sets():
        _core.use_instruction_set(name)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS")}
        environment |= {"OPENBLAS_NUM_THREADS": "1", "PARTWISE_SIMD": name}
        environment |= {"OPENBLAS_CORETYPE": "Haswell"} if name == "avx2" else {}
        kernel, rate = subprocess.check_output(
            [sys.executable, "-c", SGEMM], env=environment, text=True
        ).split()
        command = [
            build / "bench/bench_correlation",
            "--benchmark_filter=/640",
            "--benchmark_format=json",
        ]
        runs = json.loads(subprocess.check_output(command, env=environment))["benchmarks"]
        floats, ints = (run["multiply_adds"] / 1e9 for run in runs)
        sgemm = float(rate) / 1e9
        row(
            name,
            ms_each(pw.hog, photos, 9),
            theirs,
            round(floats),
            f"{sgemm:.0f} ({kernel})",
            f"{floats / sgemm:.0%}",
            round(ints),
        )


def accuracy(peers: Peers, material: Path, opencv: pw.Detector) -> None:
    pw.set_threads(None)
    people, voc = load_task(material, "pennfudan")[1], load_task(material, "voc2007")[1]
    found = map(peers.opencv, to_bgr(decoded(people)))
    theirs = Ranking.of(
        (f[:, :4], f[:, 4], Truth.of(s, ["person"])) for f, s in zip(found, people, strict=True)
    )
    header("AP50", "Default", "Exhaustive", "OpenCV")
    folder = material / "models/voc-release5"
    for name, model, data, peer in [
        ("OpenCV's inriaperson", opencv, people, theirs.average_precision()),
        ("voc-release5's inriaperson", pw.load(folder / "inriaperson_final.mat"), people, ""),
        ("seven VOC classes", pw.load(*(folder / f"{c}_final.mat" for c in VOC_CLASSES)), voc, ""),
    ]:
        if data is people:
            data = pw.Dataset(
                [replace(s, labels=np.full(len(s.labels), model.classes_[0])) for s in data]
            )
        row(name, model.evaluate(data).ap50, model.evaluate(data, exhaustive=True).ap50, peer)


def huge_images(model: pw.Detector, photos: list[np.ndarray]) -> None:
    header(
        "Megapixels",
        "Seconds",
        "Seconds a megapixel",
        "Peak memory so far, MB",
        "Equals a whole search",
    )
    for side in (3, 6, 13):
        tiles = [photos[index % len(photos)] for index in range(side * side)]
        image = np.vstack(
            [np.hstack(tiles[first : first + side]) for first in range(0, len(tiles), side)]
        )
        time, megapixels = seconds(lambda image=image: model.detect(image)), image.size / 3e6
        peak = peak_mb()
        tiled, whole = (
            _core.Detector(model.families_).detect(
                image, DetectOptions(threshold=0), tile_cells=cells
            )[0]
            for cells in (None, 10**9)
        )
        row(
            round(megapixels),
            f"{time:.2f}",
            time / megapixels,
            peak,
            np.array_equal(tiled["boxes"], whole["boxes"])
            and np.array_equal(tiled["margins"], whole["margins"]),
        )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--build", type=Path, default=Path("build/bench"))
    parser.add_argument("--tables", default="huge,speed,blocks,accuracy")
    arguments = parser.parse_args()
    material, tables = arguments.material, arguments.tables.split(",")
    xml, folder = material / "models/opencv/inriaperson.xml", material / "models/voc-release5"
    peers = Peers(arguments.build, xml)
    twenty = [
        p for p in sorted(folder.glob("*.mat")) if "inria" not in p.name and "grammar" not in p.name
    ]
    models = {"OpenCV's inriaperson": pw.load(xml), "car": pw.load(folder / "car_final.mat")}
    photos = decoded(load_task(material, "voc2007")[1].samples[::24], (640, 480))
    pw.set_threads(1)
    if "huge" in tables:
        huge_images(models["car"], photos)
    if "speed" in tables:
        people = decoded(load_task(material, "pennfudan")[1])
        speed(
            peers,
            models | {"20 VOC models": pw.load(*twenty)},
            {"640x480": photos, "pennfudan": people},
        )
    if "blocks" in tables:
        building_blocks(peers, arguments.build, photos)
    if "accuracy" in tables:
        accuracy(peers, material, models["OpenCV's inriaperson"])


if __name__ == "__main__":
    main()
