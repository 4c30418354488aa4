"""A kernel on a backbone's summary of the whole image: what the root is to the parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise import _core
from partwise.arrays import Array, Floats
from partwise.classification.inputs import Seen
from partwise.learning.one_against_rest import Draft
from partwise.learning.terms import fit_term
from partwise.models.types import KernelTerm, Quantised

_WEIGHT = 4.0
_SHARPNESS = 1.0
_MEAN_TOKEN_WEIGHT = 0.7


@dataclass(frozen=True, eq=False)
class WholeImageTerm:
    centre: Floats
    scale: Floats
    term: KernelTerm
    support: Quantised
    coefficients: Floats

    def similarities(self) -> Callable[[Sequence[Any]], Array]:
        kernel = _core.StructureKernel([self.term], self.support.values())
        return lambda images: kernel((_summaries(images) - self.centre) * self.scale)

    def scorer(self) -> Callable[[Sequence[Any]], Array]:
        similarities = self.similarities()
        return lambda images: _core.dot_products(similarities(images), self.coefficients)


def draft_whole_image(images: Sequence[Seen], rng: np.random.Generator) -> Draft:
    summaries = _summaries(images)
    centre = summaries.mean(axis=0)
    spreads = np.sqrt(summaries.var(axis=0).reshape(2, -1).sum(axis=1)) + 1e-12
    scale = (
        (np.array([1, _MEAN_TOKEN_WEIGHT]) / spreads).repeat(len(centre) // 2).astype(np.float32)
    )
    support = Quantised.of((summaries - centre) * scale, shared_along=0)
    term = fit_term(vectors := support.values(), "rbf", 1, rng, _SHARPNESS)
    gram = _core.StructureKernel([term], vectors)(vectors)
    return Draft(
        gram, lambda weights: WholeImageTerm(centre, scale, term, support, weights), _WEIGHT
    )


def _summaries(images: Sequence[Seen]) -> Floats:
    return np.array([image.embedded.summary for image in images])
