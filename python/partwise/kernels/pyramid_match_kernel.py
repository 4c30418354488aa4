"""The pyramid match kernel of Grauman and Darrell, over sets of points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.seeds import RandomState, generator
from partwise._util.threads import PicklesWithoutCaches, map_batched
from partwise.errors import as_list, require_whole
from partwise.learning.bins import BinOptions, as_sets, fit_bins

Sets = Sequence[ArrayLike] | Array


class Matching(NamedTuple):
    pairs: Array
    """n x 2: an index into each set."""
    cost: float
    """The sum of the pairs' Manhattan distances."""


@dataclass(eq=False, repr=False, kw_only=True)
class PyramidMatchKernel(BinOptions, PicklesWithoutCaches, TransformerMixin, BaseEstimator):
    """Compares unordered sets of points, of any sizes, in time linear in their size.

    Each set is an array of points x dimensions. A set has 1 with itself; an empty set has 0 with
    every set.

    Parameters
    ----------
    bins : "uniform" cubes; "vocabulary", the cells of k-means trees; or "spatial", words in ever
        smaller squares, for points that end in x and y in 0..1. "auto" is uniform for up to 12
        dimensions, and vocabulary for more.
    grids : randomly shifted grids, or separately learned vocabularies, to average over.
    levels : of bins. Uniform bins get more if they need them to span the data.
    finest : the side of the smallest uniform bin. By default, twice the typical distance from a
        point to the nearest of another set.
    words : of a spatial pyramid.

    >>> sets = [[[0, 0], [5, 5]], [[5, 5], [0, 0]], [[40, 9]]]
    >>> gram = PyramidMatchKernel(finest=1).fit_transform(sets)
    >>> round(float(gram[0, 1]), 3), bool(gram[0, 2] < 0.1)
    (1.0, True)
    """

    words: int = 400
    random_state: RandomState = 0

    def fit(self, X: Sets, y: Any = None) -> Self:
        """Fix the bins, and the sets that `transform` compares with."""
        sets = as_sets(as_list("X", X))
        self.layout_ = fit_bins(sets, self.bins, self, generator(self.random_state))
        self.n_features_in_ = self.layout_.dimensions
        self.__dict__.pop("_engine", None)
        self.paths_ = map_batched(self.layout_.bins.locate, sets)
        return self

    def fit_transform(self, X: Sets, y: Any = None) -> Floats:
        """Fit, and give the Gram matrix of these sets with each other."""
        return self.fit(X)._engine[1].among(self.paths_)

    def transform(self, X: Sets) -> Floats:
        """The Gram matrix of `X` against the fitted sets."""
        bins, index = self._engine
        return index(map_batched(bins.locate, as_sets(as_list("X", X), self.layout_.dimensions)))

    def nearest(self, X: Sets, count: int = 1) -> tuple[Array, Floats]:
        """For each of `X`, the indices of the most similar fitted sets, and their kernel values."""
        gram = self.transform(X)
        require_whole("count", count, 1, gram.shape[1])
        order = np.argsort(-gram, axis=1, kind="stable")[:, :count]
        return order, np.take_along_axis(gram, order, axis=1)

    def matching(self, a: ArrayLike, b: ArrayLike) -> Matching:
        """The pairs of points that the kernel implies, on the grid where they cost least."""
        bins, _ = self._engine
        first, second = as_sets([a, b], self.layout_.dimensions)
        by_grid = (np.hsplit(bins.locate(s), len(self.layout_.grids)) for s in (first, second))
        matchings = [
            Matching(pairs, float(np.abs(first[pairs[:, 0]] - second[pairs[:, 1]]).sum()))
            for pairs in map(_core.implied_pairs, *by_grid, strict=True)
        ]
        return min(matchings, key=lambda one: (-len(one.pairs), one.cost))

    @cached_property
    def _engine(self) -> tuple[_core.Bins, _core.PyramidMatch]:
        check_is_fitted(self)
        bins = self.layout_.bins
        return bins, _core.PyramidMatch(bins, self.paths_)


def pyramid_match(sets_a: Sets, sets_b: Sets | None = None, **parameters: Any) -> Floats:
    """The Gram matrix against `sets_b` (or itself), with a `PyramidMatchKernel` fitted on that."""
    kernel = PyramidMatchKernel(**parameters)
    if sets_b is None or sets_b is sets_a:
        return kernel.fit_transform(sets_a)
    return kernel.fit(sets_b).transform(sets_a)
