"""A classifier's images, once they have been through a backbone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from partwise.arrays import Frame
from partwise.backbones.backbone import Network, open_network, tokens_of
from partwise.backbones.fitting import Embedded, embedded, fit_embedding
from partwise.backbones.tokens import Tokens
from partwise.data.images import Deferred, ImageLike, read_pixels
from partwise.models.embedding import Embedding
from partwise.models.types import FeatureSpec
from partwise.runtime import map_batched
from partwise.shelf import Shelf

_NETWORK_SIDE = 266
_CELL = 2


@dataclass(frozen=True)
class Seen(Deferred):
    """An image that has been through the backbone."""

    embedded: Embedded

    @property
    def features(self) -> FeatureSpec:
        """Those whose level 0 is the backbone's own map."""
        return FeatureSpec(
            _CELL, 2, border=True, supplied=self.embedded.cells().shape[2], hog=False
        )

    def frame(self) -> Frame:
        cells = self.embedded.cells()
        return np.zeros((_CELL * cells.shape[0], _CELL * cells.shape[1], 1), np.uint8), cells


def fit_and_see(
    backbone: Any, images: Sequence[ImageLike], rng: np.random.Generator
) -> tuple[Embedding, list[Seen]]:
    embedding, results = fit_embedding(open_network(backbone), images, _NETWORK_SIDE, rng)
    return embedding, [
        Seen(partial(read_pixels, i), r) for i, r in zip(images, results, strict=True)
    ]


def blank_seen(embedding: Embedding, image: ImageLike) -> Seen:
    """With typical tokens in place of the network's."""
    tokens = Tokens.of(np.tile(embedding.centre, (8, 8, 1)))
    return Seen(partial(read_pixels, image), embedded(tokens, embedding, Shelf()))


def see(network: Network, embedding: Embedding, images: Sequence[ImageLike]) -> list[Seen]:
    shelf = Shelf()

    def one(image: ImageLike) -> Seen:
        tokens = tokens_of(network, image, embedding.side)
        return Seen(partial(read_pixels, image), embedded(tokens, embedding, shelf))

    return map_batched(one, images)
