"""Telling which images are one photo: the same content, or Roboflow's augmented copies of it."""

import hashlib
import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np

from partwise._util.arrays import Array
from partwise.errors import warn
from partwise.images.decoding import as_huge
from partwise.images.pixels import ImageLike, file_of, path_of, read_pixels
from partwise.images.windows import Window

_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9A-Za-z]+(\.\w+)?")


def original_of(image: object) -> str | None:
    """NAME, for a file called NAME.rf.HASH."""
    copy = _ROBOFLOW_COPY.fullmatch(re.split(r"[/\\]", path_of(image))[-1])
    return copy[1] if copy else None


def number_in_order(keys: Sequence[Hashable]) -> Array:
    """0 for the first key and its equals, 1 for the next one, and so on."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)


def short_name(image: object, index: int) -> str:
    """What a model keeps of where a training image came from."""
    return Path(file_of(image)).name or f"image {index}"


def fingerprint(image: ImageLike) -> int:
    if original := original_of(image):
        content = original.encode(errors="replace")
    elif window := image if isinstance(image, Window) else as_huge(image):
        with window.path.open("rb") as file:  # A huge file is known by its length and its start.
            content = repr((window.bounds, window.path.stat().st_size)).encode() + file.read(
                1 << 20
            )
    elif (path := path_of(image)) and Path(path).is_file():
        content = Path(path).read_bytes()
    else:
        content = np.asarray(
            image if isinstance(image, np.ndarray) else read_pixels(image)
        ).tobytes()
    return int.from_bytes(hashlib.sha256(content).digest()[:8], signed=True)


def fingerprints(images: Iterable[ImageLike]) -> Array:
    return np.array([fingerprint(image) for image in images], np.int64)


def note_of_training_images(images: Sequence[ImageLike], trained_on: list[Array | None]) -> str:
    """Empty if the model has seen none of them."""
    known = [own for own in trained_on if own is not None]
    if not known or not (seen := np.isin(fingerprints(images), np.concatenate(known)).sum()):
        return ""
    return (
        f"the model was trained on {seen} of these {len(images)} images, or on copies of them, "
        "so its scores are too good; evaluate on images that were held back"
    )


def warn_of_training_images(images: Sequence[ImageLike], trained_on: list[Array | None]) -> None:
    if note := note_of_training_images(images, trained_on):
        warn(note)
