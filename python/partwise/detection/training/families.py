"""Which classes look alike enough to share their filters."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise.data.boxes import areas
from partwise.detection.evaluation import Truth
from partwise.detection.training.options import FamilyOptions
from partwise.detection.training.patches import BACKGROUND, Patches
from partwise.detection.training.symmetry import describe


def rival_overlaps(truths: Sequence[Truth], count: int, options: FamilyOptions) -> Array:
    """For each class, how far another's box may overlap its own: further than in the labels."""
    shared: list[list[float]] = [[0] for _ in range(count)]
    for truth in (truth[~truth.ignored] for truth in truths):
        for label in np.unique(truth.labels):
            own = truth.labels == label
            shared[label] += _core.nearest(truth.boxes[own], truth.boxes[~own])[0].tolist()
    usual = np.array([np.quantile(own, 0.97, method="lower") for own in shared])
    return np.clip(usual + 0.15, options.rival_overlap, 1)


def group_classes(
    patches: Patches, truths: Sequence[Truth], limits: Array, options: FamilyOptions
) -> list[Array]:
    """The indices of each family's classes. A chain of likenesses is enough to join two."""
    count = len(limits)
    if count == 1:
        return [np.zeros(1, int)]
    objects = Truth.join([truth[~truth.ignored] for truth in truths])
    sizes = np.log([np.median(areas(objects.boxes[objects.labels == i])) for i in range(count)]) / 2
    boxes, gaps = np.bincount(objects.labels), np.abs(sizes[:, None] - sizes)
    known = boxes >= options.boxes_for_a_template
    likeness = np.ones((count, count))
    if known.sum() > 1:
        likeness[np.ix_(known, known)] = _likeness(patches, np.flatnonzero(known))
    rare = np.minimum(boxes[:, None], boxes) < options.rare
    ratios = np.where(
        rare & (likeness < options.pair_likeness), options.rare_size_ratio, options.size_ratio
    )
    linked = (likeness >= options.likeness) & (gaps <= np.log(ratios))
    linked &= known & known[:, None]
    linked[~known, np.where(known, gaps, np.inf)[~known].argmin(axis=1)] = True
    # A family gives a window one class, so classes that share their boxes stay apart.
    alone = limits > options.shared_overlap
    families = connected_components(linked & ~alone & ~alone[:, None], directed=False)[1]
    groups = []
    for own in (np.flatnonzero(families == family) for family in np.unique(families)):
        unlike = len(own) == 2 and likeness[*own] < options.pair_likeness
        groups += list(own[:, None]) if unlike and not rare[*own] else [own]
    return groups


def _likeness(patches: Patches, labels: Array) -> Floats:
    """The cosine between the classes' LDA templates (Hariharan, Malik and Ramanan, 2012).

    Each product is between the means of two different halves, so that their noise drops out.
    """
    features = (describe(patches.pixels) + describe(patches.pixels[:, :, ::-1])) / 2
    background = features[patches.labels == BACKGROUND]
    background = background if len(background) > 1 else features
    centred = np.ascontiguousarray((background - background.mean(axis=0)).T)
    covariance = _core.dot_products(centred, centred).astype(float) / len(background)
    covariance += np.eye(len(covariance)) * (3 * covariance.diagonal().mean() + 1e-9)
    own = [features[patches.labels == label] - background.mean(axis=0) for label in labels]
    first, second = (
        np.array([half.mean(axis=0) for half in halves])
        for halves in zip(*(np.array_split(rows, 2) for rows in own), strict=True)
    )
    products = first @ np.linalg.solve(covariance, second.T)
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-9))
    return (products + products.T) / 2 / lengths / lengths[:, None]
