"""A classifier's images, once they have been through a backbone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from partwise._util.arrays import Frame
from partwise._util.disk_cache import DiskCache
from partwise._util.threads import map_batched
from partwise.backbones.maps import squeezed
from partwise.backbones.network import Network
from partwise.images.pixels import Deferred, ImageLike, read_pixels
from partwise.learning.embedding import BackboneFeatures, backbone_features
from partwise.models.embedding import Embedding
from partwise.models.types import FeatureSpec

NETWORK_SIDE = 266
_CELL = 2


@dataclass(frozen=True)
class BackboneImage(Deferred):
    """An image that has been through the backbone."""

    backbone: BackboneFeatures

    @classmethod
    def of(cls, image: ImageLike, backbone: BackboneFeatures) -> BackboneImage:
        return cls(partial(read_pixels, image), backbone)

    @property
    def features(self) -> FeatureSpec:
        """Those whose level 0 is the backbone's own map."""
        return FeatureSpec(
            _CELL, 2, border=True, backbone_channels=self.backbone.cells().shape[2], hog=False
        )

    def frame(self) -> Frame:
        cells = self.backbone.cells()
        return np.zeros((_CELL * cells.shape[0], _CELL * cells.shape[1], 1), np.uint8), [cells]


def through_backbone(
    network: Network, embedding: Embedding, images: Sequence[ImageLike]
) -> list[BackboneImage]:
    cache = DiskCache()

    def one(image: ImageLike) -> BackboneImage:
        tokens = network(squeezed(network, image, embedding.side))
        return BackboneImage.of(image, backbone_features(network, tokens, embedding, cache))

    return map_batched(one, images)
