"""Learning how to reduce a network's channels to a few, from the training images."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.disk_cache import DiskCache
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.backbones.maps import reduced, shift_of, squeezed, weighted
from partwise.backbones.network import Network, Tokens
from partwise.images.pixels import ImageLike
from partwise.learning.reduction import principal_axes, whitened, whitened_axes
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
    """The class token or the tokens' mean, and then a mean in which the middle counts most."""


def backbone_features(
    network: Network, tokens: Tokens, embedding: Embedding, cache: DiskCache
) -> BackboneFeatures:
    means, middles = [], []
    for cells in (cells * factors for cells, factors in weighted(tokens, embedding.weights)):
        down, across = (np.hanning(count + 2)[1:-1] for count in cells.shape[:2])
        middles.append(np.einsum("y,x,yxc->c", down / down.sum(), across / across.sum(), cells))
        means.append(cells.mean(axis=(0, 1)))
    first = means if tokens.class_token is None else [tokens.class_token]
    summary = np.concatenate([*first, *middles], dtype=np.float32)
    return BackboneFeatures(cache.put(reduced(network, tokens, embedding)), summary)


def map_weights(chosen: tuple[float, ...], tokens: Tokens) -> tuple[float, ...]:
    """A single map is taken as it is."""
    return chosen or (1.0,) * len(tokens.maps) * (len(tokens.maps) > 1)


def fit_scene_embedding(
    network: Network, images: Sequence[ImageLike], side: int, rng: np.random.Generator
) -> tuple[Embedding, list[BackboneFeatures]]:
    """For a classifier. Each image goes through the network once."""
    order, cache = rng.permutation(len(images)), DiskCache()
    count = min(len(order), _SAMPLED_IMAGES)
    results = map_in_order(lambda i: network(squeezed(network, images[i], side)), order)
    results = track(results, "backbone", len(images), 0.6)
    waiting, rows = [], []
    for _ in range(count):
        tokens = next(results)
        weights = map_weights(network.habits.for_scenes, tokens)
        waiting.append((list(map(cache.put, tokens.maps)), tokens.class_token))
        rows.append(_at(network, tokens, weights, rng.random((_SAMPLED_TOKENS // count, 2))))
    sample = np.vstack(rows)
    axes = _in_steps(whitened_axes(sample, _CHANNELS, _WHITENING, rng), sample)
    embedding = Embedding(network.identity, side, False, sample.mean(axis=0), axes, weights=weights)
    earlier = (Tokens(tuple(cells() for cells in maps), token) for maps, token in waiting)
    done = [
        backbone_features(network, tokens, embedding, cache)
        for some in (earlier, results)
        for tokens in some
    ]
    return embedding, [done[i] for i in np.argsort(order)]


def fit_object_axes(
    network: Network,
    views: Iterable[tuple[Callable[[], Array], Array]],
    counts: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[Floats, Floats, tuple[float, ...]]:
    """A detector's centre, basis and weights, from pictures and points in them, as fractions.

    The first `counts[0]` axes are those whose values a mirror image leaves most alike, since one
    filter must serve an object that faces either way. The others keep most of what is left.
    """

    def sample(view: tuple[Callable[[], Array], Array]) -> tuple[Floats, Floats, tuple[float, ...]]:
        pixels, points = view[0](), view[1]
        plain, flipped = network(pixels), network(pixels[:, ::-1])
        weights = map_weights(network.habits.for_objects, plain)
        mirrored = _at(network, flipped, weights, np.abs([1, 0] - points))
        return _at(network, plain, weights, points), mirrored, weights

    plain, mirrored, weights = zip(*map_in_order(sample, views), strict=True)
    rows = np.vstack([*plain, *mirrored])
    del plain, mirrored
    principal = principal_axes(rows, 2 * sum(counts), rng)
    scores = _core.dot_products(rows, principal).astype(float)
    ours, theirs = np.split(scores - scores.mean(axis=0), 2)
    alike, others = np.split(
        np.linalg.eigh(ours.T @ theirs + theirs.T @ ours)[1].T[::-1], counts[:1]
    )
    others = np.linalg.eigh(others @ ours.T @ ours @ others.T)[1].T[::-1][: counts[1]] @ others
    axes = (np.vstack([alike, others]) @ principal).astype(np.float32)
    return rows.mean(axis=0), _in_steps(whitened(axes, rows, _WHITENING), rows), weights[0]


def _at(network: Network, tokens: Tokens, weights: Sequence[float], points: Array) -> Floats:
    """All maps' channels, side by side."""
    columns = []
    for cells, factors in weighted(tokens, weights):
        size = np.array(cells.shape[1::-1])
        x, y = np.minimum(points * size + shift_of(network), size - 1).astype(int).T
        columns.append(cells[y, x] * factors[y, x])
    return np.hstack(columns)


def _in_steps(axes: Floats, rows: Floats) -> Floats:
    axes = axes * _SPREAD / (_core.dot_products(rows, axes).std(axis=0).max() + 1e-20)
    # The core packs four channels to a word, and a screen has eight.
    return np.pad(axes, ((0, -len(axes) % 8), (0, 0))).astype(np.float32)
