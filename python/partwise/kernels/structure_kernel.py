"""The structure kernel of Wang, Xiong, Jiang and Zheng, over root, part and layout arrays."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.seeds import RandomState, generator
from partwise.errors import PartwiseError, require_choice, require_number
from partwise.learning.bandwidths import BASE_KERNELS, fit_term
from partwise.models.types import KernelTerm

Objects = tuple[ArrayLike, ArrayLike, ArrayLike] | Sequence[Any] | Array


@dataclass(eq=False, repr=False)
class StructureKernel(TransformerMixin, BaseEstimator):
    """K(a, b) = k(F0, F0') + sum_i w_i k(Fi, Fi') + layout_weight sum_i exp(-g |gi - gi'|^2)

    Objects are a tuple of three arrays: roots (n x ...), parts (n x parts x ...) and layouts
    (n x parts x 3, for x, y and scale). A list with one (root, parts, layout) for each object works
    too, and can be cut into folds by scikit-learn. An array alone is roots without parts.

    Parameters
    ----------
    base : "rbf" is exp(-gamma |F - F'|^2), "polynomial" (gamma F.F' + 1)^2, and "linear" F.F'.
    part_weights : one for each part, or one for all; by default 1 / parts.
    layout_weight : the paper's lambda.
    gamma, layout_gamma : by default, each term's own is taken from the fitted data.
    random_state : chooses the sample that they are taken from.

    >>> rng = np.random.default_rng(0)
    >>> objects = rng.random((5, 90)), rng.random((5, 4, 30)), rng.random((5, 4, 3))
    >>> gram = StructureKernel().fit_transform(objects)
    >>> gram.shape, round(float(gram[0, 0]), 3)
    ((5, 5), 2.4)
    """

    base: str = "rbf"
    _: KW_ONLY
    part_weights: ArrayLike | None = None
    layout_weight: float = 0.1
    gamma: float | None = None
    layout_gamma: float | None = None
    random_state: RandomState = 0

    def fit(self, X: Objects, y: Any = None) -> Self:
        """Fix the bandwidths, and the objects that `transform` compares with."""
        require_choice("base", self.base, BASE_KERNELS)
        blocks = _blocks(X)
        parts = len(blocks) // 2
        weights = np.asarray(1 / max(parts, 1) if self.part_weights is None else self.part_weights)
        if weights.shape not in ((), (parts,)):
            raise PartwiseError(f"part_weights has {weights.size} values for {parts} parts")
        for name in ("gamma", "layout_gamma"):
            if (gamma := getattr(self, name)) is not None:
                require_number(name, gamma)
        require_number("layout_weight", self.layout_weight)
        for weight in weights.ravel().tolist():
            require_number("a part's weight", weight)
        settings = [(self.base, w, self.gamma) for w in (1, *np.broadcast_to(weights, parts))]
        settings += [("rbf", self.layout_weight, self.layout_gamma)] * parts
        rng = generator(self.random_state)
        self.terms_ = [
            fit_term(block, base, weight, rng)
            if gamma is None
            else KernelTerm(block.shape[1], base, gamma, weight)
            for block, (base, weight, gamma) in zip(blocks, settings, strict=True)
        ]
        # Distances come from dot products, which lose precision far from the origin.
        self.centre_ = np.hstack(
            [b.mean(axis=0) * (t.base == "rbf") for b, t in zip(blocks, self.terms_, strict=True)]
        )
        self.references_ = self._centred(blocks)
        self.n_features_in_ = self.references_.shape[1]
        return self

    def transform(self, X: Objects) -> Floats:
        """The Gram matrix of `X` against the fitted objects."""
        check_is_fitted(self)
        blocks = _blocks(X)
        sizes, fitted = [block.shape[1] for block in blocks], [term.size for term in self.terms_]
        if sizes != fitted:
            raise PartwiseError(f"the root, parts and layouts have {sizes} values, not {fitted}")
        return _core.StructureKernel(self.terms_, self.references_)(self._centred(blocks))

    def _centred(self, blocks: list[Floats]) -> Floats:
        vectors = np.hstack(blocks)
        vectors -= self.centre_
        return vectors


def structure(a: Objects, b: Objects | None = None, **parameters: Any) -> Floats:
    """The Gram matrix of `a` against `b` (or itself), with a `StructureKernel` fitted on `b`."""
    return StructureKernel(**parameters).fit(a if b is None else b).transform(a)


def _blocks(objects: Any) -> list[Floats]:
    """An n x values matrix for the root, for each part, and for each part's layout."""
    try:
        if isinstance(objects, np.ndarray) and objects.dtype != object:
            blocks = [np.asarray(objects, np.float32)]
        else:
            arrays = objects if isinstance(objects, tuple) else zip(*objects, strict=True)
            roots, parts, layouts = (np.asarray(array, np.float32) for array in arrays)
            if not (
                len(roots) == len(parts) == len(layouts) and parts.shape[1] == layouts.shape[1]
            ):
                raise ValueError(
                    f"their shapes are {roots.shape}, {parts.shape} and {layouts.shape}"
                )
            blocks = [roots, *parts.swapaxes(0, 1), *layouts.swapaxes(0, 1)]
        blocks = [block.reshape(len(block), -1) for block in blocks]
    except (ValueError, TypeError, IndexError) as error:
        raise PartwiseError(
            "objects must be (roots, parts, layouts), of n x ..., n x parts x ... and "
            f"n x parts x 3, with n at least 1: {error}"
        ) from None
    if not all(np.isfinite(block).all() for block in blocks):
        raise PartwiseError("objects must not hold NaN or infinity")
    return blocks
