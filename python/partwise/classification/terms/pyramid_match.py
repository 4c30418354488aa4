"""The pyramid match kernel between images, or any sets of points, and the training inputs."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.progress import track
from partwise._util.threads import map_batched, map_in_order
from partwise.classification.descriptors import Descriptors, fit_descriptors
from partwise.classification.patches import sample_images
from partwise.classification.terms.base import Contribution, FittedTerm, GramTerm
from partwise.learning.bins import BinLayout, BinOptions, as_sets, fit_bins


@dataclass(frozen=True, eq=False)
class PyramidMatchTerm(FittedTerm):
    descriptors: Descriptors | None
    """None where the inputs are sets of points already."""
    layout: BinLayout
    paths: Array
    """Of all the training sets, step by step: uint32, deflated."""
    set_ends: Array
    coefficients: Floats

    def __post_init__(self) -> None:
        if self.set_ends.dtype.kind != "i" or (np.diff(self.set_ends, prepend=0) < 0).any():
            raise ValueError("the sets' ends are not in order")

    def contribution(self, inputs: Sequence[Any]) -> Contribution:
        similarities = self._index(_paths(inputs, self.descriptors, self.layout))
        return Contribution(_core.dot_products(similarities, self.coefficients), similarities)

    @cached_property
    def _index(self) -> _core.PyramidMatch:
        steps = np.frombuffer(zlib.decompress(self.paths.tobytes()), np.uint32)
        paths = np.split(steps.reshape(-1, self.set_ends[-1]).T, self.set_ends[:-1])
        return _core.PyramidMatch(self.layout.bins, paths)


class PyramidMatchGram(GramTerm):
    NAME = "pyramid_match"

    def __init__(
        self, inputs: Sequence[Any], are_images: bool, options: BinOptions, rng: np.random.Generator
    ) -> None:
        kind, self._descriptors = options.bins, None
        if are_images:
            kind = "spatial" if kind == "auto" else kind
            self._descriptors = fit_descriptors(inputs, kind, rng)
            sample = map_batched(self._descriptors.describe, sample_images(inputs, rng)[:200])
        else:
            sample = as_sets(inputs)
        self._layout = fit_bins(sample, kind, options, rng)
        paths = _paths(inputs, self._descriptors, self._layout)
        self._packed = _deflated(paths, len(self._layout.grids))
        self._ends = np.cumsum([len(own) for own in paths])
        self._index = _core.PyramidMatch(self._layout.bins, paths)
        self.gram = self._index.among(paths)

    def rows(self, inputs: Sequence[Any]) -> Floats:
        return self._index(_paths(inputs, self._descriptors, self._layout))

    def fitted(self, coefficients: Floats) -> PyramidMatchTerm:
        return PyramidMatchTerm(
            self._descriptors, self._layout, self._packed, self._ends, coefficients
        )


def _deflated(paths: list[Array], grids: int) -> Array:
    """The kernel ignores the order of a set's points on each grid. Sorted, they take half."""

    def in_order(steps: Array) -> Array:
        narrow = steps.astype(np.min_scalar_type(steps.max(initial=0)))  # It then sorts by digits.
        return steps[np.lexsort(narrow.T[::-1])].T

    packer, pieces = zlib.compressobj(4), []
    for grid in range(grids):
        ordered = map_batched(in_order, [np.hsplit(own, grids)[grid] for own in paths])
        pieces += [packer.compress(row.tobytes()) for row in np.hstack(ordered)]
    return np.frombuffer(b"".join([*pieces, packer.flush()]), np.uint8)


def _paths(
    inputs: Sequence[Any], descriptors: Descriptors | None, layout: BinLayout
) -> list[Array]:
    """For each input, the bins that each of its points falls in, from coarse to fine."""
    if descriptors is None:
        return map_batched(layout.bins.locate, as_sets(inputs, layout.dimensions))
    paths = map_in_order(lambda image: layout.bins.locate(descriptors.describe(image)), inputs)
    return list(track(paths, "describing", len(inputs), 0.35))
