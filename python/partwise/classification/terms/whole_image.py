"""A kernel on a backbone's summary of the whole image: what the root is to the parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partwise import _core
from partwise._util.arrays import Floats
from partwise.classification.inputs import BackboneImage
from partwise.classification.terms.base import Contribution, FittedTerm, GramTerm
from partwise.learning.bandwidths import fit_term
from partwise.models.types import KernelTerm, Quantised

_MEAN_TOKEN_WEIGHT = 0.7


@dataclass(frozen=True, eq=False)
class WholeImageTerm(FittedTerm):
    centre: Floats
    scale: Floats
    term: KernelTerm
    support: Quantised
    coefficients: Floats

    def contribution(self, inputs: Sequence[BackboneImage]) -> Contribution:
        similarities = self._kernel((_summaries(inputs) - self.centre) * self.scale)
        return Contribution(_core.dot_products(similarities, self.coefficients), similarities)

    @cached_property
    def _kernel(self) -> _core.StructureKernel:
        return _core.StructureKernel([self.term], self.support.values())


class WholeImageGram(GramTerm):
    NAME, WEIGHT = "whole_image", 4.0

    def __init__(self, images: Sequence[BackboneImage], rng: np.random.Generator) -> None:
        summaries = _summaries(images)
        self._centre = summaries.mean(axis=0)
        spreads = np.sqrt(summaries.var(axis=0).reshape(2, -1).sum(axis=1)) + 1e-12
        scales = np.array([1, _MEAN_TOKEN_WEIGHT]) / spreads
        self._scale = scales.repeat(len(self._centre) // 2).astype(np.float32)
        self._support = Quantised.of((summaries - self._centre) * self._scale, shared_along=0)
        self._term = fit_term(vectors := self._support.values(), "rbf", 1, rng, sharpness=1.0)
        self._kernel = _core.StructureKernel([self._term], vectors)
        self.gram = self._kernel(vectors)

    def rows(self, inputs: Sequence[BackboneImage]) -> Floats:
        return self._kernel((_summaries(inputs) - self._centre) * self._scale)

    def fitted(self, coefficients: Floats) -> WholeImageTerm:
        return WholeImageTerm(self._centre, self._scale, self._term, self._support, coefficients)


def _summaries(images: Sequence[BackboneImage]) -> Floats:
    return np.array([image.backbone.summary for image in images])
