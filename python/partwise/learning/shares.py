"""A kernel machine's margin, taken apart."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from partwise import _core
from partwise.arrays import Floats
from partwise.models.types import Projection, Quantised


def columns_of(projections: Sequence[Projection]) -> dict[str, slice]:
    """Where each term lies in a projected vector."""
    edges = pairwise(np.cumsum([0, *(p.term.size for p in projections)]).tolist())
    return {p.name: slice(*edge) for p, edge in zip(projections, edges, strict=True)}


def terms_apart(
    projections: Sequence[Projection], support: Quantised, vectors: Floats
) -> Iterator[Floats]:
    """For each term, its values for vectors x support vectors."""
    references = support.values()
    for projection, columns in zip(projections, columns_of(projections).values(), strict=True):
        yield _core.StructureKernel([projection.term], references[:, columns], shorts=True)(
            vectors[:, columns]
        )


def summed_by_term(projections: Sequence[Projection], shares: Iterable[Floats]) -> dict[str, float]:
    """The places of all parts count as one term, the layout."""
    sums: dict[str, float] = defaultdict(float)
    for projection, own in zip(projections, shares, strict=True):
        name = "layout" if projection.name.startswith("layout") else projection.name
        sums[name] += float(own.sum(dtype=float))
    return dict(sums)
