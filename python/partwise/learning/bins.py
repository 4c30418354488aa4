"""Fitting the three kinds of bin of a pyramid match. cpp/include/partwise/bins.h defines them."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.system import on_one_thread
from partwise._util.threads import PicklesWithoutCaches, map_in_order
from partwise.errors import PartwiseError, require_choice, require_positive, require_whole

_MOST_UNIFORM_DIMENSIONS = 12
_MOST_LEVELS = {"uniform": 30, "vocabulary": 5, "spatial": 8}
_BRANCHES = 10
_POINTS_FOR_A_CENTRE = 40


@dataclass(eq=False, repr=False)
class BinOptions:
    """`pw.kernels.PyramidMatchKernel` explains them."""

    bins: str = "auto"
    _: KW_ONLY
    grids: int = 3
    levels: int | None = None
    finest: float | None = None
    words: int = 800


@dataclass(frozen=True, eq=False)
class BinLayout(PicklesWithoutCaches):
    kind: str
    dimensions: int
    levels: int
    grids: Array
    """For each grid: its origin, its tree's centres, or its words."""
    finest: float = 0.0
    gains: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require_choice("bins", self.kind, _MOST_LEVELS)
        require_whole("levels", self.levels, 1, _MOST_LEVELS[self.kind])
        width = self.dimensions - 2 * (self.kind == "spatial")
        if self.grids.shape[-1:] != (width,) or self.grids.ndim != 3 - (self.kind == "uniform"):
            raise ValueError("the bins' grids do not fit their dimensions")

    @cached_property
    def bins(self) -> _core.Bins:
        if self.kind == "uniform":
            return _core.UniformBins(self.grids, self.finest, self.levels)
        if self.kind == "vocabulary":
            return _core.VocabularyBins(list(self.grids), _BRANCHES, self.gains)
        return _core.SpatialBins(list(self.grids), self.levels)


def as_sets(sets: Sequence[object], dimensions: int | None = None, first: int = 0) -> list[Floats]:
    """Checked arrays of points x dimensions. A flat list is points of one dimension."""
    arrays = []
    for number, points in enumerate(sets, first):
        try:
            array = np.ascontiguousarray(points, np.float32)
        except TypeError, ValueError:
            raise PartwiseError(f"set {number} is not an array of points x dimensions") from None
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2 or (len(array) and not array.shape[1]):
            raise PartwiseError(
                f"set {number} has the shape {array.shape}, not points x dimensions"
            )
        if not (np.abs(array) < 1e15).all():
            raise PartwiseError(f"set {number} holds NaN or infinity, or a value beyond 1e15")
        if len(array) and (dimensions := dimensions or array.shape[1]) != array.shape[1]:
            raise PartwiseError(
                f"set {number} has {array.shape[1]} dimensions, but the others have {dimensions}"
            )
        arrays.append(array)
    return [array.reshape(len(array), dimensions or 1) for array in arrays]


def fit_bins(
    sets: Sequence[Floats], kind: str, options: BinOptions, rng: np.random.Generator
) -> BinLayout:
    """`kind` is `options.bins`, unless the caller knows better what "auto" should be."""
    grids, levels, finest, words = options.grids, options.levels, options.finest, options.words
    require_choice("bins", kind, ("auto", "uniform", "vocabulary", "spatial"))
    require_whole("grids", grids, 1, 256)
    require_whole("words", words, 1, 65536)
    sets = [points for points in sets if len(points)]
    if not sets:
        raise PartwiseError("all the sets are empty; there is nothing to fit bins to")
    if kind == "auto":
        kind = "uniform" if sets[0].shape[1] <= _MOST_UNIFORM_DIMENSIONS else "vocabulary"
    if levels is not None:
        require_whole("levels", levels, 1, _MOST_LEVELS[kind])
    if kind == "uniform":
        return _fit_uniform(sets, grids, levels, finest, rng)
    with on_one_thread("blas"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        if kind == "vocabulary":
            return _fit_vocabulary(sets, levels, rng.spawn(grids))
        return _fit_spatial(sets, levels or 3, words, rng.spawn(grids))


def _fit_uniform(
    sets: list[Floats],
    grids: int,
    levels: int | None,
    finest: float | None,
    rng: np.random.Generator,
) -> BinLayout:
    low = np.min([points.min(axis=0) for points in sets], axis=0).astype(float)
    high = np.max([points.max(axis=0) for points in sets], axis=0)
    diameter = float((high - low).max()) or 1.0
    span = 2.001 * diameter
    if finest is None:
        finest = (
            span / 2**levels if levels else max(2 * _neighbour_distance(sets, rng), span / 2**20)
        )
    require_positive("finest", finest)
    levels = max(levels or 1, math.ceil(math.log2(span / finest) - 1e-9))
    if levels > (most := _MOST_LEVELS["uniform"]):
        raise PartwiseError(f"finest is {finest}, but this data needs {span / 2**most:.3g} or more")
    return BinLayout(
        "uniform", len(low), levels, low - rng.uniform(0, diameter, (grids, len(low))), finest
    )


def _neighbour_distance(sets: list[Floats], rng: np.random.Generator) -> float:
    """From a point to the nearest of another set. In finer bins, a set matches only itself."""
    distances = []
    for _ in range(20):
        first, second = (sets[i] for i in rng.choice(len(sets), 2, replace=len(sets) < 2))
        between = cdist(rng.choice(first, 20), rng.permutation(second)[:5000], "chebyshev")
        distances.append(np.where(between > 0, between, np.inf).min(axis=1))
    return min(float(np.median(distances)), 1e30)


def _for_each_grid[Result](
    fit: Callable[[np.random.Generator], Result], generators: list[np.random.Generator]
) -> list[Result]:
    def serially(rng: np.random.Generator) -> Result:
        # k-means gives other centres on more threads, and OpenMP's limit holds for one thread only.
        with on_one_thread("openmp"):
            return fit(rng)

    return list(map_in_order(serially, generators))


def _sample(sets: list[Floats], count: int, rng: np.random.Generator) -> Floats:
    fraction = count / sum(map(len, sets))
    return np.vstack(
        [
            points[rng.permutation(len(points))[: math.ceil(fraction * len(points))]]
            for points in sets
        ]
    )


def _cluster(points: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Array]:
    """Centres and labels. With too few points, centres repeat; the first of equals wins."""
    # Centres that started on one point would divide its neighbours by rounding alone.
    distinct = np.unique(rng.permutation(points)[: 4 * count], axis=0)
    if len(distinct) <= count:
        return np.resize(distinct, (count, points.shape[1])), cdist(points, distinct).argmin(axis=1)
    means = KMeans(count, init=rng.permutation(distinct)[:count], n_init=1, max_iter=8)
    return means.fit(points).cluster_centers_, means.labels_


def _fit_vocabulary(
    sets: list[Floats], levels: int | None, generators: list[np.random.Generator]
) -> BinLayout:
    depth = levels or int(
        np.clip(round(math.log(3 * np.mean([len(s) for s in sets]), _BRANCHES)), 2, 4)
    )

    def grow(rng: np.random.Generator) -> tuple[Floats, list[float]]:
        groups = [_sample(sets, min(_POINTS_FOR_A_CENTRE * _BRANCHES**depth, 100_000), rng)]
        centres, radii = [], []
        for level in range(depth + 1):
            radii.append(
                math.sqrt(
                    np.average(
                        [g.var(axis=0).sum() for g in groups], weights=[len(g) for g in groups]
                    )
                )
            )
            if level < depth:
                splits = [_cluster(group, _BRANCHES, rng) for group in groups]
                centres += [own for own, _ in splits]
                groups = [
                    group[labels == i] if (labels == i).any() else own[i : i + 1]
                    for group, (own, labels) in zip(groups, splits, strict=True)
                    for i in range(_BRANCHES)
                ]
        return np.vstack(centres), radii

    trees, radii = zip(*_for_each_grid(grow, generators), strict=True)
    # A match is worth the inverse of its bins' size, which no level is trusted to more than halve.
    sizes = np.mean(radii, axis=0) + 1e-20
    worths = np.cumprod(np.r_[1, np.clip(sizes[:-1] / sizes[1:], 1, 2)])
    gains = tuple(np.diff(worths / worths[-1], prepend=0).tolist())
    return BinLayout("vocabulary", sets[0].shape[1], depth, np.array(trees), gains=gains)


def _fit_spatial(
    sets: list[Floats], levels: int, words: int, generators: list[np.random.Generator]
) -> BinLayout:
    dimensions = sets[0].shape[1]
    if dimensions < 3 or any(np.abs(points[:, -2:] - 0.5).max() > 0.501 for points in sets):
        raise PartwiseError(
            "spatial bins need points that end in their x and y, as fractions in 0..1"
        )

    def vocabulary(rng: np.random.Generator) -> Floats:
        return _cluster(_sample(sets, _POINTS_FOR_A_CENTRE * words, rng)[:, :-2], words, rng)[0]

    return BinLayout(
        "spatial", dimensions, levels, np.array(_for_each_grid(vocabulary, generators))
    )
