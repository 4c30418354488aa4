"""What a data set holds, and all that is doubtful in it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.data.boxes import areas
from partwise.data.class_folders import LabelledImages
from partwise.data.dataset import Dataset
from partwise.data.doubts import NO_SPLIT, Doubt
from partwise.errors import PartwiseError
from partwise.images.photos import fingerprint, original_of
from partwise.images.pixels import ImageLike, ReadOptions, overview, path_of, read_pixels


def survey(data: Dataset | LabelledImages) -> dict[str, Any]:
    """Plain values, ready for JSON. It decodes every image."""
    images = [sample.image for sample in data] if isinstance(data, Dataset) else data.images
    splits = Counter(
        [sample.split for sample in data] if isinstance(data, Dataset) else data.splits
    )
    without_split = splits.pop(None, 0)
    left_out = {doubt.file for doubt in data.doubts if doubt.what == NO_SPLIT}
    record: dict[str, Any] = {
        "format": data.format,
        "images": len(data),
        "boxes": 0,
        "splits": splits,
        "in_no_split": without_split + len(left_out) if splits else 0,
    }
    if isinstance(data, Dataset):
        record |= {
            "boxes": sum(data.classes.values()),
            "empty_images": sum(not len(sample.boxes) for sample in data),
            "sizes": box_sizes(data),
        }
    doubts = dict.fromkeys([*data.doubts, *_doubts_of_content(images, data.reading)])
    listed = [{"file": doubt.file, "what": doubt.what} for doubt in doubts]
    return record | {"classes": data.classes, "doubts": listed}


def box_sizes(data: Dataset) -> dict[str, dict[str, float]]:
    """For each class, the least, median and greatest sqrt(width * height)."""
    sizes = defaultdict(list)
    for sample in data:
        for label, size in zip(sample.labels, np.sqrt(areas(sample.boxes)), strict=True):
            sizes[label].append(size)
    return {
        label: {f.__name__: round(float(f(own)), 1) for f in (min, np.median, max)}
        for label, own in sorted(sizes.items())
    }


def _doubts_of_content(images: Sequence[ImageLike], reading: ReadOptions) -> Iterator[Doubt]:
    def check(image: ImageLike) -> int | PartwiseError:
        try:
            read_pixels(overview(image, 1024), reading=reading)
        except PartwiseError as error:
            return error
        return fingerprint(image)

    first: dict[int, str] = {}
    results = track(map_in_order(check, images), "reading images", len(images))
    for image, result in zip(images, results, strict=True):
        name = path_of(image)
        if isinstance(result, PartwiseError):
            yield Doubt(name, str(result).removeprefix(name).lstrip(": "))
        elif first.setdefault(result, name) != name and not original_of(image):
            yield Doubt(name, f"is the same image as {first[result]}")
