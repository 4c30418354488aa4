"""TIFF at its full depth. tifffile says which pages are which planes of which image."""

import logging
import math
from contextlib import ExitStack, suppress
from typing import NamedTuple

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from partwise._util.arrays import Array
from partwise._util.files import PathLike
from partwise.errors import PartwiseError, require_whole, warn
from partwise.images.raster import MAX_TILED_SIDE, Header, Raster, require_within_limits
from partwise.images.windows import Window

_MOST_CHANNELS = 8
_LARGEST_TILE = 4096**2
_PLAIN_VALUES = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class _Page(NamedTuple):
    series: TiffPageSeries
    number: int


def tiff_header(path: PathLike) -> Header:
    with TiffFile(path) as tiff:
        return _header(tiff, _series(tiff)[0])


def read_tiff(
    path: PathLike, page: int | None, channel: int | None, as_stored: bool
) -> Raster | int:
    """For palettes and the colour spaces that Pillow converts, the number of the page to read."""
    with TiffFile(path) as tiff:
        series = _series(tiff)
        header, first = _header(tiff, series[0]), series[0].keyframe
        require_within_limits(path, *header.stored_size)
        if _is_bare_array(series[0]):
            values = series[0].asarray()
        else:
            pages = _chosen_pages(tiff, series, path, page, channel)
            if first.photometric not in _PLAIN_VALUES:
                return int(getattr(pages[0].series[pages[0].number], "index", 0))
            planes = [_read_page(tiff, one) for one in pages]
            values = planes[0] if len(planes) == 1 else np.dstack(planes)
        values = header.upright(values if as_stored else _interpreted(values, first))
        return _colours_and_alpha(values, first, channel)


def read_tiff_window(window: Window, page: int | None, channel: int | None) -> Raster:
    with TiffFile(window.path) as tiff:
        series = _series(tiff)
        first = series[0].keyframe
        # GDAL turns a JPEG's colours into RGB.
        if first.photometric not in _PLAIN_VALUES and first.compression != COMPRESSION.JPEG:
            raise PartwiseError(
                f"{window.path}: is too large to read in its colour space; save it in RGB or grey"
            )
        pages = _chosen_pages(tiff, series, window.path, page, channel)
        stored = [one.series[one.number] for one in pages]
        if any(one is None or one.parent is not tiff for one in stored):
            raise PartwiseError(f"{window.path}: is too large to lie in several files; join them")
        planes = [window.read(one.offset) for one in stored if one is not None]
        values = planes[0] if len(planes) == 1 else np.dstack(planes)
        return _colours_and_alpha(_interpreted(values, first), first, channel)


def _series(tiff: TiffFile) -> list[TiffPageSeries]:
    """The file's first image that is no preview, and any others of its size and type."""
    own = [one for one in tiff.series if one.keyframe.parent is tiff or _own_pages(tiff, one)]
    first = next((one for one in own if not one.keyframe.is_reduced), own[0]).keyframe
    return [one for one in own if (one.keyframe.shape, one.dtype) == (first.shape, first.dtype)]


def _own_pages(tiff: TiffFile, series: TiffPageSeries) -> set[int]:
    """An OME image may lie in several files, each of which describes all of it."""
    return {i for i, page in enumerate(series) if page is not None and page.parent is tiff}


def _header(tiff: TiffFile, series: TiffPageSeries) -> Header:
    first, resolution = series.keyframe, None
    size = first.imagewidth, first.imagelength
    if _is_bare_array(series):
        size = series.shape[1], series.shape[0]
    if (tiff.imagej_metadata or {}).get("unit", "pixel") not in ("pixel", "pixels"):
        resolution = first.resolution
    deep = series.dtype.char not in "B?"
    turn = int(first.tags.valueof("Orientation", 1))
    tiled = turn == 1 and 0 < first.tilewidth * first.tilelength <= _LARGEST_TILE
    return Header(size, turn, deep, resolution, tiled and max(size) <= MAX_TILED_SIDE)


def _is_bare_array(series: TiffPageSeries) -> bool:
    """tifffile saves rows x columns x channels as one narrow page for each row."""
    first, shape = series.keyframe, series.shape
    narrow = first.imagewidth <= _MOST_CHANNELS and first.samplesperpixel == 1
    return series.kind == "shaped" and narrow and len(shape) == 3 and shape[0] > _MOST_CHANNELS


def _chosen_pages(
    tiff: TiffFile,
    series: list[TiffPageSeries],
    path: PathLike,
    page: int | None,
    channel: int | None,
) -> list[_Page]:
    """The channels of one plane of the stack."""
    planes = [[_Page(one, int(i)) for i in row] for one in series for row in _planes(one)]
    # Where nothing says what the pages are, --channel does.
    first = series[0].keyframe
    unnamed = len(planes[0]) == first.samplesperpixel == 1 and first.photometric in _PLAIN_VALUES
    if channel is not None and page is None and unnamed:
        require_whole(f"{path}: channel", channel, 0, len(planes) - 1)
        return planes[channel]
    if page is not None:
        require_whole(f"{path}: page", page, 0, len(planes) - 1)
        return planes[page]
    if series[0].is_multifile:
        own = _own_pages(tiff, series[0])
        planes = [pages for pages in planes if any(one.number in own for one in pages)]
    if len(planes) > 1:
        warn("of a TIFF with several pages, the first is read; choose one with --page")
    return planes[0]


def _planes(series: TiffPageSeries) -> Array:
    """Planes x channels of page numbers."""
    pages = np.arange(series.size // series.keyframe.size)
    depth = next(n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) >= len(pages))
    if "C" not in series.axes[:depth]:
        return pages[:, None]
    axis = series.axes.index("C")
    stack = np.moveaxis(pages.reshape(series.shape[:depth]), axis, -1)
    return stack.reshape(-1, series.shape[axis])


def _read_page(tiff: TiffFile, page: _Page) -> Array:
    series, first = page.series, page.series.keyframe
    if series.is_truncated and series.dataoffset is not None:  # One header for all the planes.
        offset = series.dataoffset + page.number * first.nbytes
        values = tiff.filehandle.read_array(tiff.byteorder + series.dtype.char, first.size, offset)
    elif (stored := series[page.number]) is None:
        values = np.zeros(first.shape, series.dtype)
    else:
        with ExitStack() as stack:
            if (file := stored.parent.filehandle).closed:  # Another file of the image.
                file.open()
                stack.callback(file.close)
            values = stored.asarray()
    planar = values.reshape(first.shaped)[:, 0]
    return np.moveaxis(planar, 0, 2).reshape(first.imagelength, first.imagewidth, -1)


def _interpreted(values: Array, page: TiffPage) -> Array:
    """With white as the greatest value, and with NaN where a map has no data."""
    if values.dtype.char == "B" and isinstance(bits := page.bitspersample, int) and bits < 8:
        values = np.rint(values * (255 / (2**bits - 1))).astype(np.uint8)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return 1 - values if values.dtype.kind == "f" else ~values
    if values.dtype.char not in "BH?" and "GDAL_NODATA" in page.tags:
        with suppress(OverflowError):
            return np.where(values == page.nodata, np.float32(np.nan), values)
    return values


def _colours_and_alpha(values: Array, page: TiffPage, channel: int | None) -> Raster:
    if channel is not None:
        return Raster(values)
    count, extra = values.shape[2], page.extrasamples[:1]
    transparent = extra in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    colours = 3 if page.photometric == PHOTOMETRIC.RGB or (count == 3 and not transparent) else 1
    if transparent and count > colours:
        alpha = values[..., colours, None]
        return Raster(values[..., :colours], alpha, extra == (EXTRASAMPLE.ASSOCALPHA,))
    if colours == 1 < count:
        warn("of a TIFF with several channels, the first is read; choose one with --channel")
    return Raster(values[..., :colours])
