"""The terms of a structure kernel, with bases and bandwidths taken from the data."""

from dataclasses import dataclass, replace

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.threads import map_in_order
from partwise.learning.bandwidths import fit_term
from partwise.learning.reduction import whitened_axes
from partwise.models.types import FeatureSpec, Projection, Quantised, View


@dataclass(frozen=True)
class Term:
    """One summand of the kernel, before it has been fitted."""

    name: str
    """Only for people to read."""
    view: View
    weight: float
    components: int = 3
    """Principal components to keep of the view. A view of no more values is kept as it is."""
    sharpness: float = 2.0
    """An RBF is exp(-sharpness) between two typical examples."""
    whitening: float = 0.4
    """The power of its spread that each component is divided by."""
    base: str = "rbf"
    relative: bool = False
    """Whether each channel is taken less its mean over the view."""


def grid(shape: Array, cells: float, zoom: float = 1.0, part: int = -1) -> View:
    """A view of about `cells` cells of HOG, with the proportions of `shape`."""
    columns, rows = (
        np.maximum(np.rint(np.sqrt(cells * shape / shape[::-1])), 1).astype(int).tolist()
    )
    return View("cells", part, (columns, rows), zoom)


def colour_term(view: View, weight: float) -> Term:
    colours = replace(view, first_channel=32, channels=4)
    return Term("colour", colours, weight, components=32, sharpness=1.0)


def backbone_terms(features: FeatureSpec, shape: Array, weight: float = 6.0) -> list[Term]:
    """Over the object and a little of its surroundings, if there is a backbone."""
    view = grid(shape, cells=36, zoom=1.2)
    view = replace(view, first_channel=features.hog_channels, channels=features.backbone_channels)
    term = Term("backbone", view, weight, components=128, sharpness=1.0, whitening=0.2)
    return [term] if features.backbone_channels else []


def layout_terms(parts: int, weight: float) -> list[Term]:
    return [Term("layout", View("layout", part), weight, sharpness=1.0) for part in range(parts)]


def fit_projections(terms: list[Term], descriptions: Floats, seed: int) -> tuple[Projection, ...]:
    """`descriptions` hold the terms' views, one after another."""
    blocks = np.hsplit(descriptions, np.cumsum([term.view.length for term in terms])[:-1])

    def fit(index: int) -> Projection:
        term, rows, rng = terms[index], blocks[index], np.random.default_rng([seed, index])
        if term.view.length <= term.components:
            axes: Array = np.eye(term.view.length)
        else:
            cells = rows.reshape(len(rows), -1, term.view.channels)
            varying = (
                (cells - cells.mean(axis=1, keepdims=True)).reshape(rows.shape)
                if term.relative
                else rows
            )
            axes = whitened_axes(varying, term.components, term.whitening, rng)
        basis = Quantised.of(axes, shared_along=1)
        reduced = _core.dot_products(rows, basis.values())
        if term.base == "linear":  # To about 1 on its diagonal, like the others.
            length = np.sqrt(reduced.var(axis=0).sum() + 1e-12)
            basis, reduced = Quantised(basis.codes, basis.scales / length), reduced / length
        centre = reduced.mean(axis=0)
        kernel = fit_term(reduced - centre, term.base, term.weight, rng, term.sharpness)
        return Projection(term.name, term.view, basis, centre, kernel)

    return tuple(map_in_order(fit, range(len(terms))))
