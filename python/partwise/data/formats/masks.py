"""Instance masks, as users of Cellpose and StarDist keep them: each value but 0 is one object."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partwise._util.arrays import Array
from partwise._util.threads import map_in_order
from partwise.data.folders import IMAGE_FOLDERS, is_image
from partwise.data.formats.cellpose import read_segmentation
from partwise.data.formats.entry import Entry, Folder, Format, reading
from partwise.data.formats.shapes import Corners
from partwise.images.decoding import decode

_MARK = re.compile(r"(?i)(?:_cp)?[_-](?:masks?|labels?|seg|gt|instances?)$")
_IMAGE_MARK = re.compile(r"(?i)[_-](?:img|image|raw)$")
_BY_PRODUCT = re.compile(r"_(?:flows(?:_\d)?|cellprob|cp_output|outlines|dP)$")
_MASK_FOLDER = re.compile(r"(?i)(?:.*[_ -])?(?:masks?|labels?|gt|annotations?|ground.?truth)")
_LOSSLESS = (".png", ".tif", ".tiff", ".bmp", ".pgm", ".gif")
_BY_PIECES = "its masks give many objects one value, so each connected piece is taken for an object"


@dataclass(frozen=True)
class _Mask:
    size: tuple[int, int]
    by_value: list[Corners]
    by_piece: list[Corners]


def _find(folder: Folder) -> list[Path]:
    return list(_images_by_mask(folder))


def _images_by_mask(folder: Folder) -> dict[Path, Path]:
    """A mask has a mark after its image's name, or lies in a folder beside its image's."""
    files = [file for file in folder.files if is_image(file) or file.name.endswith("_seg.npy")]
    masks, by_name, by_place = [], {}, defaultdict[object, list[Path]](list)
    for file in files:
        place, in_masks, in_images = _place_of(file.relative_to(folder.root))
        if (in_masks or _MARK.search(file.stem)) and file.suffix.lower() in (*_LOSSLESS, ".npy"):
            masks.append((file, place, in_masks))
        elif not _BY_PRODUCT.search(file.stem) and not in_masks:
            by_name[place, _IMAGE_MARK.sub("", file.stem).casefold()] = file
            by_place[place] += [file] * in_images
    named, shared = {}, {}
    # Where Cellpose has saved both, the file that its editor keeps up to date wins.
    for file, place, in_masks in sorted(masks, key=lambda one: one[0].suffix == ".npy"):
        stem = _IMAGE_MARK.sub("", _MARK.sub("", file.stem))
        if image := by_name.get((place, stem.casefold())):
            named[image] = file
        elif in_masks and len(by_place[place]) == 1:  # A folder with a mask for each object.
            shared[file] = by_place[place][0]
    paired = {file: image for image, file in named.items()}
    return dict(sorted(paired.items())) | {f: i for f, i in shared.items() if i not in named}


def _place_of(path: Path) -> tuple[tuple[str, ...], bool, bool]:
    """Its folders without 'masks' or 'images', and whether it lies in the one or the other."""
    masks = [part for part in path.parent.parts if _MASK_FOLDER.fullmatch(part)]
    images = [part for part in path.parent.parts if IMAGE_FOLDERS.fullmatch(part)]
    plain = (
        re.sub(r"(?i)[_ -]?(?:ground.?truth|[a-z]+)$", "", part) if part in masks + images else part
        for part in path.parent.parts
    )
    return tuple(filter(None, plain)), bool(masks), bool(images)


def _read(files: list[Path], folder: Folder) -> Iterator[Entry]:
    images, masks = _images_by_mask(folder), list(map_in_order(_measure, files))
    values, pieces = (sum(len(getattr(m, own)) for m in masks) for own in ("by_value", "by_piece"))
    binary = len(set(images.values())) == len(files) and all(len(m.by_value) < 2 for m in masks)
    by_pieces = pieces > values and (binary or pieces >= 3 * values)
    if by_pieces:
        folder.doubt(folder.root, _BY_PIECES)
    entries: dict[Path, Entry] = {}
    for file, mask in zip(files, masks, strict=True):
        name = str(images[file].relative_to(folder.root))
        entry = entries.setdefault(images[file], Entry(file, [name], mask.size))
        for corners in mask.by_piece if by_pieces else mask.by_value:
            entry.add(corners, None)
    yield from entries.values()


def _measure(file: Path) -> _Mask:
    from scipy import ndimage

    with reading(file):
        labels = _numbered(file)
    by_value, by_piece = [], []
    for value, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        x, y = columns.start, rows.start
        by_value.append((x, y, columns.stop, rows.stop))
        pieces, _ = ndimage.label(labels[rows, columns] == value, np.ones((3, 3)))
        by_piece += [
            (x + across.start, y + down.start, x + across.stop, y + down.stop)
            for down, across in ndimage.find_objects(pieces)
        ]
    return _Mask((labels.shape[1], labels.shape[0]), by_value, by_piece)


def _numbered(file: Path) -> Array:
    """The objects as 1, 2, 3 and so on. In colour, each colour but black is one."""
    if file.suffix == ".npy":
        values = read_segmentation(file)
    else:
        planes, alpha, _ = decode(file, None, None, as_stored=True)
        values = planes[..., 0]
        if planes.shape[2] >= 3:
            values = planes[..., :3].astype(np.int64) @ [1 << 32, 1 << 16, 1]
        values = values if alpha is None else np.where(alpha[..., 0] > 0, values, 0)
    inside = values > 0
    distinct, numbers = np.unique(values[inside], return_inverse=True)
    if values.ndim != 2 or (distinct % 1).any():
        raise ValueError("it is no plane of whole numbers, and so no instance mask")
    labels = np.zeros(values.shape, np.int32)
    labels[inside] = numbers + 1
    return labels


def is_by_product(image: Path) -> bool:
    """Whether it is a mask, or one of the pictures that Cellpose saves beside an image."""
    return bool(_MARK.search(image.stem) or _BY_PRODUCT.search(image.stem))


FORMAT = Format("masks", _find, _read, file_for_each_image=True)
