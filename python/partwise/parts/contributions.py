"""A structure kernel's margin, taken apart."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from partwise import _core
from partwise._util.arrays import Floats
from partwise.models.types import KernelModel, Projection


def by_projection(projections: Sequence[Projection], vectors: Floats) -> list[Floats]:
    """The columns of projected vectors that belong to each."""
    return np.hsplit(vectors, np.cumsum([one.term.size for one in projections])[:-1])


def contributions(kernel: KernelModel, vectors: Floats, output: int = 0) -> Iterator[Floats]:
    """For each projection: what each support vector adds to the margin of each of `vectors`."""
    ours, theirs = (
        by_projection(kernel.projections, v) for v in (vectors, kernel.support.values())
    )
    for projection, rows, support in zip(kernel.projections, ours, theirs, strict=True):
        gram = _core.StructureKernel([projection.term], support, shorts=True)(rows)
        yield gram * kernel.coefficients[output]


def summed_by_name(kernel: KernelModel, values: Iterable[Floats]) -> dict[str, float]:
    """The layouts of all parts count as one."""
    sums: dict[str, float] = defaultdict(float)
    for one, own in zip(kernel.projections, values, strict=True):
        sums["layout" if one.view.kind == "layout" else one.name] += float(own.sum(dtype=float))
    return dict(sums)


def squared_weights(kernel: KernelModel, output: int) -> dict[str, float]:
    """Of one output, in each term's feature space."""
    support, weights = kernel.support.values(), kernel.coefficients[output]
    sums = np.zeros(len(kernel.projections))
    for rows in np.array_split(np.flatnonzero(weights), 1 + len(weights) // 1000):
        sums += [
            (weights[rows] @ own).sum() for own in contributions(kernel, support[rows], output)
        ]
    return summed_by_name(kernel, sums[:, None])


def margin_terms(kernel: KernelModel, vector: Floats, output: int = 0) -> dict[str, float]:
    """They sum to the margin."""
    sums = summed_by_name(kernel, contributions(kernel, vector[None], output))
    return sums | {"bias": float(kernel.intercepts[output])}
