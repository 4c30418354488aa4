"""What each input and output of `predict` adds to detection, on one thread."""

from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

import partwise as pw
from common import header, row
from partwise.demo import draw_dataset
from timings import figure, in_turn, python_run, timed

_COUNT, _SIZE = 300, (640, 480)


def _write_inputs(folder: Path, images: list[np.ndarray]) -> np.ndarray:
    """The images as a folder, as a video and as one tiled TIFF, whose pixels are returned."""
    (folder / "photos").mkdir()
    video = cv2.VideoWriter(str(folder / "video.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 25, _SIZE)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"photos/{number}.jpg", quality=90)
        video.write(image[..., ::-1].copy())
    video.release()
    mosaic = np.vstack([np.hstack(images[first : first + 15]) for first in range(0, _COUNT, 15)])
    tifffile.imwrite(folder / "map.tif", mosaic, tile=(512, 512), compression="jpeg")
    return mosaic


def run(folder: Path, _: Path) -> None:
    drawn = draw_dataset(_COUNT)
    detector = pw.Detector().fit(drawn.subset(range(40)))
    detector.save(folder / "model")
    images = [np.asarray(Image.fromarray(sample.image).resize(_SIZE)) for sample in drawn]
    mosaic = _write_inputs(folder, images)
    pw.set_threads(1)
    searches = {
        "photos": timed(lambda: list(detector.detect_many(images))),
        "map.tif": timed(detector.detect, mosaic),
    }
    header("predict", "Seconds", "Detection alone", "Ratio")
    for arguments in (
        "photos --json",
        "photos --counts counts.csv",
        "photos --export coco -o found.json",
        "photos --export voc -o found",
        "photos --crops crops",
        "photos --draw drawn",
        "video.mp4 --json",
        "video.mp4 --draw drawn",
        "map.tif --export geojson -o found.geojson",
    ):
        words = arguments.split()
        command = python_run(folder, "-m", "partwise", "predict", "model", *words, "--threads", 1)
        own, alone = in_turn(command, searches.get(words[0], searches["photos"]))
        row(arguments, figure(own / 1000), figure(alone / 1000), f"{alone / own:.2f}")
