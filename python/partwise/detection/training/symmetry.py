"""Whether mirror images and quarter turns are the same object, by validation.

A kernel that is averaged over some transformations gives the machine that training on the
transformed examples would give. So each symmetry is tried at the cost of one small Gram matrix.
"""

from dataclasses import dataclass

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.threads import map_batched
from partwise.detection.training.options import FamilyOptions
from partwise.detection.training.patches import CELL, Patches
from partwise.features import hog
from partwise.images.photos import number_in_order
from partwise.learning.bandwidths import fit_term
from partwise.learning.svm import FOLDS


@dataclass(frozen=True)
class Symmetry:
    mirror: bool
    quarter_turns: bool


def describe(patches: Array) -> Floats:
    return np.array(map_batched(lambda one: hog(one, CELL, soft_bins=True).ravel(), list(patches)))


def _in_each_turn(patches: Array) -> list[Floats]:
    """HOG's 18 directions distort distances under a quarter turn. A pair of HOGs does not."""
    hogs = [describe(np.rot90(patches, quarters, (1, 2))) for quarters in range(4)]
    return [np.hstack([hogs[n], hogs[(n + 1) % 4]]) for n in range(4)]


def find_symmetry(
    patches: Patches, members: Array, options: FamilyOptions, rng: np.random.Generator
) -> Symmetry:
    """Of the classes `members`. The other classes' objects count as background."""
    own = np.isin(patches.origins, members)
    others = rng.permutation(np.flatnonzero(~own & (patches.labels >= 0)))[: own.sum() // 4]
    used = patches[np.r_[rng.permutation(np.flatnonzero(own))[: options.most_patches], others]]
    folds, upright = folds_of(used), _in_each_turn(used.pixels)
    centre = upright[0].mean(axis=0)
    term = fit_term(upright[0], "rbf", 1, rng, sharpness=3)
    kernel = _core.StructureKernel([term], upright[0] - centre)
    targets = used.labels[:, None] == members

    def error(gram: Floats, across: Floats | None = None) -> float:
        return validation_error(
            gram + gram.T, targets, folds, None if across is None else 2 * across
        )

    plain, mirrored = (
        np.array([kernel(features - centre) for features in turns])
        for turns in (upright, _in_each_turn(used.pixels[:, :, ::-1]))
    )
    mirrored += plain
    errors = np.array([[error(own[0]), error(own.sum(axis=0))] for own in (plain, mirrored)])
    mirror = errors[1].min() <= options.mirror_loss * errors[0].min()
    grams, (without, turned) = (mirrored, errors[1]) if mirror else (plain, errors[0])
    # Turns also smooth a machine. They hold only if turned objects alone teach it the real ones.
    halves = grams[0] + grams[2]
    taught = error(halves, grams[1] + grams[3]) < (error(halves) + targets.var(axis=0).sum()) / 2
    needed = options.turn_gain - options.turn_chance / max(targets.sum(), 1) ** 0.5
    return Symmetry(bool(mirror), bool(taught and turned < needed * without))


def folds_of(patches: Patches) -> Array:
    """By image, unless there are too few."""
    groups = number_in_order(patches.groups.tolist())
    return (groups if groups.max() >= 2 else np.arange(len(patches))) % FOLDS


def validation_error(
    gram: Floats, targets: Array, folds: Array, across: Floats | None = None
) -> float:
    """The mean squared error of kernel ridge regression out of fold, on flags for each class.

    `across` is the kernel between what is predicted and what is learned, if they differ.
    """
    across, predicted = gram if across is None else across, np.zeros(targets.shape)
    for held in (folds == fold for fold in np.unique(folds)):
        if not held.all():
            mean, known = targets[~held].mean(axis=0), gram[~held][:, ~held]
            known[np.diag_indices_from(known)] += 0.3 * gram.diagonal().mean()
            weights = np.linalg.solve(known, (targets[~held] - mean).astype(np.float32))
            predicted[held] = mean + across[held][:, ~held] @ weights
    # The constant keeps a ratio of two errors that are both negligible near 1.
    return float(np.square(predicted.clip(0, 1) - targets).sum(axis=1).mean()) + 0.002
