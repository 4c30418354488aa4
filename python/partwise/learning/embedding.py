"""Running the network once over the training images, and learning how to reduce its channels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.disk_cache import DiskCache
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.backbones.backbone import Network, backbone_map, tokens_of
from partwise.backbones.tokens import Tokens
from partwise.images.pixels import ImageLike
from partwise.learning.reduction import whitened_axes
from partwise.models.embedding import Embedding

_CHANNELS = 48
_WHITENING = 0.1
_SPREAD = 28.0
"""Of the strongest channel, in steps of which there are 64 on each side of the mean."""
_SAMPLED_IMAGES = 200
_SAMPLED_TOKENS = 16_000


@dataclass(frozen=True, eq=False)
class BackboneFeatures:
    cells: Callable[[], Array]
    """Gives the backbone map."""
    summary: Floats
    """The network's own, and then a mean of the tokens in which those in the middle count most."""


def backbone_features(tokens: Tokens, embedding: Embedding, cache: DiskCache) -> BackboneFeatures:
    down, across = (np.hanning(count + 2)[1:-1] for count in tokens.cells.shape[:2])
    middle = np.einsum("y,x,yxc->c", down / down.sum(), across / across.sum(), tokens.cells)
    summary = np.concatenate([tokens.summary, middle], dtype=np.float32)
    return BackboneFeatures(cache.put(backbone_map(tokens, embedding)), summary)


def fit_embedding(
    network: Network,
    images: Sequence[ImageLike],
    side: int,
    rng: np.random.Generator,
    objects: Sequence[Array] | None = None,
    square: bool = False,
) -> tuple[Embedding, list[BackboneFeatures]]:
    """Half of the tokens that choose the axes lie on `objects`: boxes, in fractions."""
    order, cache = rng.permutation(len(images)), DiskCache()
    first = order[:_SAMPLED_IMAGES]
    results = map_in_order(lambda i: tokens_of(network, images[i], side, square), order)
    results = track(results, "backbone", len(images))
    waiting, rows = [], []
    for index in first:
        tokens = next(results)
        waiting.append((cache.put(tokens.cells), tokens.summary))
        boxes = np.zeros((0, 4)) if objects is None else objects[index]
        rows.append(_sample_tokens(tokens.cells, boxes, _SAMPLED_TOKENS // len(first), rng))
    embedding = Embedding(network.identity, side, square, *_fit_axes(np.vstack(rows), rng))
    done = [
        backbone_features(Tokens(cells(), summary), embedding, cache) for cells, summary in waiting
    ]
    done += [backbone_features(tokens, embedding, cache) for tokens in results]
    return embedding, [done[i] for i in np.argsort(order)]


def _sample_tokens(cells: Floats, boxes: Array, count: int, rng: np.random.Generator) -> Floats:
    regions = np.tile([0.0, 0, 1, 1], (count, 1))
    if len(boxes):
        regions[::2] = boxes[rng.integers(len(boxes), size=len(regions[::2]))]
    points = rng.uniform(regions[:, :2], regions[:, 2:]).clip(0, 0.999)
    x, y = (points * cells.shape[1::-1]).astype(int).T
    return cells[y, x]


def _fit_axes(rows: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    axes = whitened_axes(rows, _CHANNELS, _WHITENING, rng)
    axes *= _SPREAD / (_core.dot_products(rows, axes).std(axis=0).max() + 1e-20)
    # The core packs four channels to a word.
    return rows.mean(axis=0), np.pad(axes, ((0, -len(axes) % 4), (0, 0))).astype(np.float32)
