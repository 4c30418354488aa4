"""Object-to-class distances over samples x blocks x values."""

from dataclasses import dataclass

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.errors import require_choice, require_whole

VARIANTS = ("nearest", "anchors", "locality", "class-locality")
_LLOYD_STEPS = 10
_NOBODY = np.zeros((2, 0))


@dataclass(frozen=True)
class DistanceRule:
    variant: str
    metric: str
    anchors: int
    k: int
    classes: int

    def __post_init__(self) -> None:
        require_choice("variant", self.variant, VARIANTS)
        require_choice("metric", self.metric, ("euclidean", "manhattan"))
        for name, value in (("anchors", self.anchors), ("k", self.k), ("m", self.classes)):
            require_whole(name, value, 1, 2**30)


@dataclass(frozen=True, eq=False)
class Exemplars:
    rule: DistanceRule
    references: Array
    """Blocks x references x values, class after class."""
    class_ends: tuple[int, ...]

    def distances(self, samples: Array, own: list[Array] | None = None) -> Floats:
        """Samples x blocks x classes. `own` holds each block's own references and their factors."""
        rule = self.rule

        def block(index: int) -> Floats:
            indices, factors = _NOBODY if own is None else own[index]
            return _core.class_distances(
                samples[:, index],
                self.references[index],
                self.class_ends,
                indices.astype(np.int32),
                factors,
                rule.metric == "manhattan",
                rule.k if rule.variant == "locality" else 0,
                rule.classes if rule.variant == "class-locality" else 0,
            )

        count = len(self.references)
        blocks = map_in_order(block, range(count)) if count > 1 else [block(0)]
        return np.stack(list(track(blocks, "distances", count, 0.4)), axis=1)


def fit_exemplars(
    samples: Array, codes: Array, rule: DistanceRule, rng: np.random.Generator
) -> tuple[Exemplars, list[Array]]:
    """Also gives what `distances` needs to leave each of the samples out of its own references."""
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    if rule.variant != "anchors":
        references = np.take(samples.swapaxes(0, 1), order, axis=1)
        own = np.array([np.argsort(order), np.full(len(order), np.inf)])
        return Exemplars(rule, references, tuple(sizes.cumsum().tolist())), [own] * samples.shape[1]

    groups = np.split(order, sizes.cumsum()[:-1])
    seeds = [rng.permutation(len(group))[: rule.anchors] for group in groups]
    ends = np.cumsum([len(seed) for seed in seeds])

    def block(index: int) -> tuple[Array, Array]:
        centres, own = [], np.empty((2, len(samples)))
        for group, seed, end in zip(groups, seeds, ends, strict=True):
            means, labels = _k_means(samples[group, index].astype(np.float32), seed)
            members = np.bincount(labels)[labels]
            # Without one of its n members, a mean lies n / (n - 1) times as far from it.
            factors = np.where(members > 1, members / np.maximum(members - 1, 1), np.inf)
            own[:, group] = (
                end - len(seed) + labels,
                factors ** (2 if rule.metric == "euclidean" else 1),
            )
            centres.append(means)
        anchors = np.vstack(centres)
        return (np.rint(anchors) if samples.dtype == np.int8 else anchors).astype(
            samples.dtype
        ), own

    anchors, owns = zip(*map_in_order(block, range(samples.shape[1])), strict=True)
    return Exemplars(rule, np.array(anchors), tuple(ends.tolist())), list(owns)


def _k_means(points: Floats, seeds: Array) -> tuple[Floats, Array]:
    """There are thousands of these tiny problems; scikit-learn's checks would cost more than they.

    Each seed stays in its own cluster, so that none is empty.
    """
    means, labels = points[seeds], np.full(len(points), -1)
    for _ in range(_LLOYD_STEPS):
        before, labels = labels, (points @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)
        labels[seeds] = np.arange(len(seeds))
        if (labels == before).all():
            break
        members = (labels == np.arange(len(seeds))[:, None]).astype(np.float32)
        means = members @ points / members.sum(axis=1, keepdims=True)
    return means, labels
