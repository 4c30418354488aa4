"""TIFF, with its stacks of pages and channels, at their full depth."""

import logging

import numpy as np
import tifffile

from partwise.arrays import Array
from partwise.errors import require_whole, warn
from partwise.files import PathLike

_MOST_CHANNELS = 8
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def tiff_header(path: PathLike) -> tuple[tuple[int, int], int, bool]:
    """The stored size, the orientation, and whether values have more than 8 bits."""
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        size = first.imagewidth, first.imagelength
        if _is_bare_array(tiff):
            size = first.imagelength, tiff.series[0].shape[0]
        return size, int(first.tags.valueof("Orientation", 1)), first.bitspersample > 8


def read_tiff(path: PathLike, page: int | None, channel: int | None) -> Array | None:
    """Rows x columns x channels; None for palettes and the colour spaces that Pillow converts."""
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        if first.photometric not in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB):
            return None
        if _is_bare_array(tiff):
            values = tiff.series[0].asarray()
        else:
            planes = _planes(tiff, as_channels=channel is not None and page is None)
            require_whole(f"{path}: page", page or 0, 0, len(planes) - 1)
            if page is None and len(planes) > 1:
                warn("of a TIFF with several pages, the first is read; choose one with --page")
            values = np.dstack([_channels_last(tiff.pages[int(i)]) for i in planes[page or 0]])
        coloured = first.photometric == tifffile.PHOTOMETRIC.RGB or values.shape[2] == 3
        if not coloured and any(first.extrasamples):  # Grey with alpha.
            values = values[..., :1]
    if channel is not None:
        require_whole(f"{path}: channel", channel, 0, values.shape[2] - 1)
    elif not coloured and values.shape[2] > 1:
        warn("of a TIFF with several channels, the first is read; choose one with --channel")
        return values[..., :1]
    return values


def _is_bare_array(tiff: tifffile.TiffFile) -> bool:
    """tifffile saves rows x columns x channels as one narrow page for each row."""
    if not tiff.is_shaped or tiff.pages.first.imagewidth > _MOST_CHANNELS:
        return False
    shape = tiff.series[0].shape
    return len(shape) == 3 and tiff.pages.first.samplesperpixel == 1 and shape[0] > _MOST_CHANNELS


def _planes(tiff: tifffile.TiffFile, as_channels: bool) -> Array:
    """For each page of the stack, the file's pages that are its channels."""
    first, series = tiff.pages.first, tiff.series[0]
    outer = series.axes[: -len(first.axes)]
    if "C" in outer:
        shape = series.shape[: len(outer)]
        indices = np.arange(np.prod(shape)).reshape(shape)
        return np.moveaxis(indices, outer.index("C"), -1).reshape(-1, shape[outer.index("C")])
    indices = np.array([i for i, one in enumerate(tiff.pages) if one.shape == first.shape])
    return indices[None] if as_channels and first.samplesperpixel == 1 else indices[:, None]


def _channels_last(page: tifffile.TiffPage | tifffile.TiffFrame) -> Array:
    values = page.asarray()
    return np.moveaxis(values, 0, -1) if page.axes[0] == "S" else np.atleast_3d(values)
