"""A backbone in training: the scale of its input, its channels, and the maps that it has made."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from partwise._util.arrays import Array, Size
from partwise._util.disk_cache import DiskCache
from partwise._util.threads import PicklesWithoutCaches
from partwise.backbones.backbone import Networks
from partwise.backbones.maps import backbone_maps, scaled
from partwise.backbones.network import Habits, Network
from partwise.data.boxes import areas, clipped, window_around
from partwise.detection.evaluation import Truth
from partwise.detection.training.options import BackboneOptions
from partwise.images.pixels import ImageLike, read_pixels
from partwise.learning.embedding import fit_object_axes
from partwise.models.embedding import Embedding


def choose_scale(objects: Truth, habits: Habits) -> float:
    """The network's time grows with the area, so it gets no more pixels than the objects need."""
    sizes = np.sqrt(areas(objects.boxes))
    small = min(np.quantile(sizes[objects.labels == i], 0.25) for i in np.unique(objects.labels))
    least, enough = np.array(habits.object_pixels) / small
    # In steps, so that models of like objects can share a pass.
    return 2 ** (round(4 * math.log2(min(enough, np.clip(least, 1, 2)))) / 4)


def fit_embedding(
    network: Network,
    images: Sequence[tuple[ImageLike, Size, Array]],
    scale: float,
    options: BackboneOptions,
    rng: np.random.Generator,
) -> Embedding:
    """Each image comes with its size and its objects, on which half of the sampled points lie."""
    lower, usual = scale * np.quantile([math.sqrt(math.prod(i[1])) for i in images], [0.1, 0.5])
    side = int(np.clip(max(lower, min(usual, network.habits.image_side)), 32, 4096))
    labelled = [image for image in images if len(image[2])]
    chosen, views = rng.permutation(len(labelled))[: options.sampled_images], []
    for image, size, boxes in (labelled[i] for i in chosen):
        box = boxes[rng.integers(len(boxes))]
        bounds = window_around(box, options.sampled_side / scale, 1.2, size)
        extent = bounds[2:] - bounds[:2]
        near = clipped(boxes - np.tile(bounds[:2], 2), tuple(extent)) / np.tile(extent, 2)
        regions = np.tile([0.0, 0, 1, 1], (options.sampled_points // len(chosen), 1))
        regions[::2] = rng.choice(near[areas(near) > 0], len(regions[::2]))
        own = min(scale, 2 * options.sampled_side / extent.max())
        view = partial(_piece, network, image, bounds, own)
        views.append((view, rng.uniform(regions[:, :2], regions[:, 2:])))
    centre, basis, weights = fit_object_axes(network, views, options.channels, rng)
    return Embedding(network.identity, side, False, centre, basis, scale, weights)


def _piece(network: Network, image: ImageLike, bounds: Array, scale: float) -> Array:
    return scaled(network, read_pixels(image)[bounds[1] : bounds[3], bounds[0] : bounds[2]], scale)


class TrainingBackbone(PicklesWithoutCaches):
    """Each picture goes through the network once, for all families. The maps wait on disk."""

    def __init__(self, embedding: Embedding, source: Any, network: Network) -> None:
        """A worker opens the `network` again, from its `source`."""
        self.embedding, self._source = embedding, source
        self._state[0].keep(source, network)

    def maps(self, key: Hashable, pixels: Array, whole: Size) -> list[Array]:
        networks, cache, made = self._state
        if key not in made:
            network = networks.get(self.embedding.identity, self._source)
            (maps,) = backbone_maps(network, pixels, [self.embedding], whole)
            made[key] = list(map(cache.put, maps))
        return [cells() for cells in made[key]]

    @cached_property
    def _state(self) -> tuple[Networks, DiskCache, dict[Hashable, list[Callable[[], Array]]]]:
        return Networks(), DiskCache(), {}
