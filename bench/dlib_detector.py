"""dlib's HOG detector for one class, set up as a careful user would, from the training boxes alone.

The window has the boxes' median aspect and the size of the small ones, within 40 to 80 pixels.
Images are doubled where objects are tiny. Boxes that dlib cannot reach are marked to be ignored.
"""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import dlib
import numpy as np
from PIL import Image

import partwise as pw
from common import seconds
from partwise.data.boxes import areas, sides
from partwise.demo import draw_dataset


class DlibDetector:
    def __init__(self, data: pw.Dataset, label: str, time_limit: float) -> None:
        own = [sample.boxes[sample.labels == label] for sample in data]
        small = np.percentile(np.sqrt(areas(np.vstack(own))), 10)
        self.scale = 2 if small < 30 else 1
        self.side = side = np.clip(small * self.scale, 40, 80)
        self._options = options = dlib.simple_object_detector_training_options()
        options.C, options.num_threads, options.upsample_limit = 5, 1, 0
        options.add_left_right_image_flips = True
        options.detection_window_size = round(side**2)
        options.max_runtime_seconds = time_limit
        owners = np.repeat(np.arange(len(own)), [len(boxes) for boxes in own])
        boxes = np.rint(np.vstack(own) * self.scale).astype(int)
        with tempfile.TemporaryDirectory() as name:
            folder, widths = Path(name), []
            for index, sample in enumerate(data):
                pixels = self.prepare(np.asarray(Image.open(sample.image).convert("RGB")))
                Image.fromarray(pixels).save(folder / f"{index}.bmp")
                widths.append(pixels.shape[1])
            usable = _near_the_window(boxes, side)
            while True:
                while len(refused := self._unreachable(boxes, usable, np.array(widths)[owners])):
                    usable[refused] = False
                rows = [_tags(boxes[owners == i], usable[owners == i]) for i in range(len(own))]
                refused = self._train(folder, rows)
                if not len(refused):
                    break
                usable[np.isin(owners, refused)] = False
            self.detector = dlib.fhog_object_detector(str(folder / "model.svm"))

    def prepare(self, pixels: np.ndarray, scale: float | None = None) -> np.ndarray:
        size = tuple(round(side * (scale or self.scale)) for side in pixels.shape[1::-1])
        return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))

    def run(self, prepared: np.ndarray) -> tuple[list, list, list]:
        return self.detector.run(prepared, 0, -1.0)

    def run_copies(self, prepared: np.ndarray, count: int) -> tuple[list, list, list]:
        """As for so many classes, which share one pyramid."""
        return dlib.fhog_object_detector.run_multiple([self.detector] * count, prepared, 0)

    def detect(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, scores, _ = self.run(self.prepare(pixels))
        boxes = np.reshape(
            [[r.left(), r.top(), r.right() + 1, r.bottom() + 1] for r in found], (-1, 4)
        )
        return np.clip(boxes / self.scale, 0, pixels.shape[1::-1] * 2), np.array(scores)

    def _train(self, folder: Path, rows: list[str]) -> np.ndarray:
        """The rows that dlib refuses; none if it has trained."""
        images = "".join(f"<image file='{i}.bmp'>{tags}</image>" for i, tags in enumerate(rows))
        (folder / "boxes.xml").write_text(f"<dataset><images>{images}</images></dataset>")
        paths = str(folder / "boxes.xml"), str(folder / "model.svm")
        try:
            self.training_seconds = seconds(
                lambda: dlib.train_simple_object_detector(*paths, self._options)
            )
        except RuntimeError as error:
            numbers = ["".join(n) for n in re.findall(r"(\d+)\.bmp|index +(\d+)", str(error))]
            if not numbers:
                raise
            return np.array(numbers, int) % len(rows)
        return np.zeros(0, int)

    def _unreachable(self, boxes: np.ndarray, usable: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """dlib names images and not boxes, so each box and its mirror image get a blank image."""
        chosen = np.flatnonzero(usable)
        mirrored = boxes.copy()
        mirrored[:, [2, 0]] = widths[:, None] - boxes[:, [0, 2]]
        rows = [_tags([box], [True]) for box in np.vstack([boxes[chosen], mirrored[chosen]])]
        rows.append(
            "".join(rows)
        )  # Its overlapping boxes are always refused, so nothing is trained.
        rows[-1] *= 2
        with tempfile.TemporaryDirectory() as name:
            for index in range(len(rows)):
                Image.new("RGB", (4, 4)).save(Path(name, f"{index}.bmp"))
            refused = self._train(Path(name), rows)
        return chosen[refused[refused < len(rows) - 1] % len(chosen)]


def any_template(reduction: int = 1) -> DlibDetector:
    """Its time does not depend on what it has learned. Reduced images give a smaller window."""
    with tempfile.TemporaryDirectory() as folder:
        samples = []
        for number, sample in enumerate(draw_dataset(6)):
            path = Path(folder, f"{number}.png")
            Image.fromarray(sample.image).reduce(reduction).save(path)
            samples.append(replace(sample, image=path, boxes=sample.boxes / reduction))
        return DlibDetector(pw.Dataset(samples), "figure", 5)


def _near_the_window(boxes: np.ndarray, side: float) -> np.ndarray:
    """Whether a window of the median aspect, no smaller than `side`, overlaps each box by half."""
    extents = sides(boxes)
    stretch = np.sqrt(np.median(extents[:, 0] / np.maximum(extents[:, 1], 1)))
    sizes = np.maximum(np.sqrt(areas(boxes)), side)
    shared = np.minimum(extents, sizes[:, None] * [stretch, 1 / stretch]).prod(axis=1)
    return 3 * shared > areas(boxes) + sizes**2


def _tags(boxes: np.ndarray | list, usable: np.ndarray | list) -> str:
    return "".join(
        f"<box left='{x1}' top='{y1}' width='{x2 - x1}' height='{y2 - y1}' ignore='{int(not ok)}'/>"
        for (x1, y1, x2, y2), ok in zip(boxes, usable, strict=True)
    )
