"""From entries to samples: each with its image found, and its boxes on that image."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partwise._util.arrays import Array
from partwise.data.boxes import are_dots, around_dots, clipped, is_usable, sides
from partwise.data.doubts import Doubt
from partwise.data.formats.entry import Entry, reading
from partwise.data.framing import place_boxes, usual_frame
from partwise.data.locate import ImageFinder
from partwise.data.sample import Sample
from partwise.data.split_names import split_in, splits_agree
from partwise.errors import PartwiseError
from partwise.images.decoding import read_header
from partwise.images.pixels import ImageLike
from partwise.images.raster import Header


@dataclass(frozen=True)
class Gatherer:
    finder: ImageFinder
    doubts: list[Doubt]
    boxes_on: str | None
    point_size: float | None
    skip_missing: bool

    def samples(self, splits: Mapping[Entry, str | None]) -> list[Sample]:
        """From entries, each with the split that it is read for."""
        located = list(self._located(splits))
        usual = usual_frame([one[0] for one in located], [one[2] for one in located])
        samples: dict[object, Sample] = {}
        for entry, image, header in located:
            sample = replace(self._sample(entry, image, header, usual), split=splits[entry])
            key = os.path.abspath(sample.name) if sample.name else id(image)  # noqa: PTH100
            samples[key] = self._merged(samples[key], sample) if key in samples else sample
        return list(samples.values())

    def _located(
        self, splits: Mapping[Entry, str | None]
    ) -> Iterator[tuple[Entry, ImageLike, Header]]:
        for entry, split in splits.items():
            try:
                path = self.finder.find(entry.names, entry.file, split or split_in(entry.file.name))
                # YOLO's labels record nothing by which another split's namesake would be noticed.
                if (
                    path
                    and entry.file.suffix == ".txt"
                    and entry.relative
                    and not splits_agree(path.parent.parts, entry.file)
                ):
                    path = None
                image = path or _embedded_image(entry)
                yield entry, image, read_header(image)
            except PartwiseError as error:
                if not self.skip_missing:
                    raise
                file, _, cause = str(error).partition(": ")
                self.doubts.append(Doubt(file, f"left out: {cause}"))

    def _sample(self, entry: Entry, image: ImageLike, header: Header, usual: str | None) -> Sample:
        if entry.tag:
            return Sample.of(image, [0, 0, *header.upright_size], entry.tag)
        written, rejected, finished = np.split(
            place_boxes(entry, header, self.boxes_on, usual, self.doubts),
            np.cumsum([len(entry.objects), len(entry.rejected)]),
        )
        _, *columns = zip(*entry.objects, strict=True) if entry.objects else ([], [])
        with reading(entry.file):
            sample = Sample.of(image, written, *columns)
        dots, boxes = are_dots(sample.boxes), around_dots(sample.boxes, self.point_size)
        inside = clipped(boxes, header.upright_size)
        meant = dots & (2 * dots.sum() > len(dots))  # Training finds a size for these.
        for what, which in {
            "swapped corners were put in order": (sides(written) < 0).any(axis=1),
            "a box reaches outside the image": (np.abs(boxes - inside) > 2).any(axis=1) & ~dots,
            "a box has no area in the image, and is not trained on; --point-size PX makes boxes "
            "of points": ~is_usable(boxes, header.upright_size) & ~meant,
            "a box is written twice": _repeats(boxes, sample.labels),
        }.items():
            if which.any():
                self.doubts.append(Doubt(sample.name or str(entry.file), what, serious=False))
        partly = None if entry.finished is None else finished
        return replace(sample, boxes=boxes, finished=partly, rejected=rejected)

    def _merged(self, first: Sample, second: Sample) -> Sample:
        self.doubts.append(
            Doubt(first.name, "is annotated more than once; its distinct boxes are all used")
        )
        names = "boxes", "labels", "crowd", "difficult"
        columns = [np.concatenate([getattr(first, n), getattr(second, n)]) for n in names]
        kept = ~_repeats(columns[0], columns[1])
        kept[: len(first.boxes)] = True
        boxes, labels, crowd, difficult = (column[kept] for column in columns)
        finished = None
        if first.finished is not None and second.finished is not None:
            finished = np.vstack([first.finished, second.finished])
        rejected = np.vstack([first.rejected, second.rejected])
        return Sample(first.image, boxes, labels, crowd, difficult, first.split, finished, rejected)


def _repeats(boxes: Array, labels: Sequence[str] | Array) -> Array:
    first: dict[object, int] = {}
    keys = zip(labels, map(tuple, boxes.round().tolist()), strict=True)
    return np.array([first.setdefault(key, i) != i for i, key in enumerate(keys)], bool)


def _embedded_image(entry: Entry) -> ImageLike:
    from PIL import Image

    name = next((Path(name).name for name in reversed(entry.names) if name.strip()), "")
    if entry.embedded is None:
        raise PartwiseError(
            f"{entry.file}: its image {name} was not found; "
            "name the folder of the images with --images, or go on with --skip-missing"
        )
    try:
        picture = Image.open(io.BytesIO(entry.embedded()), formats=["JPEG", "PNG"])
        picture.load()
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError) as error:
        raise PartwiseError(f"{entry.file}: its imageData cannot be read ({error})") from None
    return picture
