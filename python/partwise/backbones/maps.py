"""From an image to backbone maps: resized, through the network tile by tile, and reduced."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise.backbones.network import Network, Tokens
from partwise.errors import PartwiseError
from partwise.images.pixels import Deferred, ImageLike, to_picture
from partwise.models.embedding import Embedding

_LONGEST_ASPECT = 16
_LEAST_SIDE = 128
"""Of an image that is halved once more. A smaller one cannot hold an object that needs it."""


def squeezed(network: Network, image: ImageLike, side: int, square: bool = False) -> Array:
    """The whole image, at the area of a square."""
    from PIL.Image import Resampling

    picture = to_picture(image)
    aspect = np.clip(picture.width / picture.height, 1 / _LONGEST_ASPECT, _LONGEST_ASPECT)
    stretch = 1 if square else math.sqrt(aspect)
    size = _in_strides(network, side * stretch, side / stretch)
    return np.asarray(picture.resize(size, Resampling.BICUBIC, reducing_gap=3))


def scaled(network: Network, pixels: Array, scale: float) -> Array:
    return _resized(pixels, _in_strides(network, pixels.shape[1] * scale, len(pixels) * scale))


def _in_strides(network: Network, width: float, height: float) -> tuple[int, int]:
    columns, rows = (max(1, round(length / network.stride)) for length in (width, height))
    return columns * network.stride, rows * network.stride


def _resized(pixels: Array, size: tuple[int, int]) -> Array:
    if pixels.shape[1::-1] != size:
        pixels = _core.resize(pixels, *size).transpose(1, 2, 0)
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))


def backbone_maps(
    network: Network, pixels: Array, embeddings: Sequence[Embedding], whole: tuple[int, int]
) -> list[list[Array]]:
    """For each of `embeddings`, which share their `sizing`, a map of each octave, finest first.

    `whole` is the size of the image that `pixels` were cut or rotated from.
    """
    first, (height, width) = embeddings[0], pixels.shape[:2]
    if first.scale:
        scale = first.scale_for(whole)
        octaves = 1 + max(0, int(math.log2(min(width, height) * scale / _LEAST_SIDE)))
        sizes = [
            _in_strides(network, *np.array([width, height]) * scale / 2**n) for n in range(octaves)
        ]
    else:
        given = pixels
        pixels = squeezed(network, Deferred(lambda: given), first.side, first.square)
        sizes = [(pixels.shape[1], pixels.shape[0])]
    by_octave = [_in_tiles(network, pixels, size, embeddings) for size in sizes]
    return list(map(list, zip(*by_octave, strict=True)))


def _in_tiles(
    network: Network, pixels: Array, size: tuple[int, int], embeddings: Sequence[Embedding]
) -> list[Array]:
    """Only one tile is held in floats, so a huge image needs little more than its maps."""
    stride, tile = network.stride, network.habits.tile
    counts = np.array(size[::-1]) // stride
    if counts.prod() <= (1.25 * tile) ** 2:
        tokens = network(_resized(pixels, size))
        return [reduced(network, tokens, one) for one in embeddings]
    maps: list[Array] = []
    for spans in product(*(_spans(count, tile) for count in counts)):
        start, first, end, stop = np.array(spans).T
        (top, left), (bottom, right) = (own * pixels.shape[:2] / counts for own in (start, stop))
        piece = pixels[round(top) : round(bottom), round(left) : round(right)]
        tokens = network(_resized(piece, tuple(((stop - start) * stride)[::-1].tolist())))
        if not maps:
            cells = max(round(max(map(len, tokens.maps)) / (stop - start)[0]), 1)
            maps = [np.empty((*cells * counts, len(one.basis)), np.uint8) for one in embeddings]
        for whole, embedding in zip(maps, embeddings, strict=True):
            own = reduced(network, tokens, embedding, cells * (stop - start))
            kept = tuple(map(slice, cells * (first - start), cells * (end - start), strict=True))
            whole[tuple(map(slice, cells * first, cells * end, strict=True))] = own[kept]
    return maps


def _spans(count: int, tile: int) -> Iterator[tuple[int, int, int, int]]:
    """Along one axis, in strides: where a tile starts, what is kept of it, and where it stops."""
    margin = 1 + tile // 16
    for first, end in pairwise(np.linspace(0, count, -(-count // tile) + 1).astype(int).tolist()):
        yield max(first - margin, 0), first, end, min(end + margin, count)


def weighted(tokens: Tokens, weights: Sequence[float]) -> list[tuple[Floats, Floats]]:
    """The maps in use, with a factor for each cell that gives it the length of its map's weight."""
    if len(tokens.maps) != max(len(weights), 1):
        raise PartwiseError(f"the backbone gave {len(tokens.maps)} maps, unlike before")
    if not weights:
        return [(tokens.maps[0], np.ones((*tokens.maps[0].shape[:2], 1), np.float32))]
    return [
        (cells, weight / np.sqrt(np.vecdot(cells, cells) + np.float32(1e-12))[..., None])
        for cells, weight in zip(tokens.maps, weights, strict=True)
        if weight
    ]


def shift_of(network: Network) -> float:
    """In cells, for those that are many pixels wide."""
    return 0.47 if network.habits.from_corner else 0.0


def reduced(
    network: Network, tokens: Tokens, embedding: Embedding, grid: Array | None = None
) -> Array:
    """Rows x columns x a few channels in 0..127, by default on the grid of the finest map."""
    maps = weighted(tokens, embedding.weights)
    ends = np.cumsum([cells.shape[2] for cells, _ in maps])
    if ends[-1] != len(embedding.centre):
        raise PartwiseError(f"the backbone gave {ends[-1]} channels, not {len(embedding.centre)}")
    by_grid: dict[tuple[int, ...], Floats] = {}
    for (cells, factors), axes in zip(maps, np.hsplit(embedding.basis, ends[:-1]), strict=True):
        own = _core.dot_products(cells.reshape(-1, axes.shape[1]), axes).reshape(
            *cells.shape[:2], -1
        )
        own *= factors
        if own.shape in by_grid:  # Each map is stretched at the same cost, however small it is.
            own += by_grid[own.shape]
        by_grid[own.shape] = own
    rows, columns = max(by_grid)[:2] if grid is None else grid
    offsets = 64 - np.vecdot(embedding.basis, embedding.centre)
    shifts = [shift_of(network)] * len(by_grid)
    fused = _core.fuse_maps(list(by_grid.values()), shifts, offsets, columns, rows)
    return fused.reshape(rows, columns, -1)
