"""The object-to-class distances and kernels of Zhang, Zhen and Shao."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.seeds import RandomState, generator
from partwise._util.system import on_one_thread
from partwise.errors import PartwiseError
from partwise.learning.class_distances import DistanceRule, fit_exemplars
from partwise.learning.labels import as_labels


@dataclass(eq=False, repr=False)
class ObjectToClass(TransformerMixin, BaseEstimator):
    """From samples x blocks x values to each sample's distance to each class, in each block.

    The result is samples x (blocks * classes), block by block. `fit_transform` leaves each sample
    out of its own distances, so it differs from `fit` and then `transform`, and is the right one to
    train on. A class's only sample is as far from it as from the farthest other class.

    Parameters
    ----------
    variant : the distance to a class is that to its "nearest" sample, or to the nearest of its
        k-means "anchors". With "locality", a class without one of the `k` nearest samples gets the
        distance to the next. With "class-locality", so does one that is not among the `m` nearest.
    metric : "euclidean", which is squared and right to about four digits, or "manhattan".
    anchors : for each class; a smaller class has one for each sample.

    >>> ObjectToClass().fit_transform([[[0.0]], [[1]], [[5]], [[7]]], [0, 0, 1, 1]).tolist()
    [[1.0, 25.0], [1.0, 16.0], [16.0, 4.0], [36.0, 4.0]]
    """

    variant: str = "nearest"
    _: KW_ONLY
    metric: str = "euclidean"
    anchors: int = 10
    k: int = 40
    m: int = 5
    random_state: RandomState = 0

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Without labels, each sample is a class of its own."""
        self._fit(_as_blocks(X), y)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Floats:
        """Fit, and give the distances with each sample left out of its own."""
        return self._fit_distances(X, y)

    def transform(self, X: ArrayLike) -> Floats:
        """The distances of new samples to the fitted classes."""
        check_is_fitted(self)
        samples, fitted = _as_blocks(X), self.exemplars_.references.shape[::2]
        if samples.shape[1:] != fitted:
            raise PartwiseError(f"samples have {samples.shape[1:]} blocks x values, not {fitted}")
        return self._vectors(self.exemplars_.distances(samples))

    def _fit_distances(self, X: ArrayLike, y: ArrayLike | None) -> Floats:
        samples = _as_blocks(X)
        own = self._fit(samples, y)
        return self._vectors(self.exemplars_.distances(samples, None if y is None else own))

    def _vectors(self, distances: Floats) -> Floats:
        return distances.reshape(len(distances), -1)

    def _fit(self, samples: Array, y: ArrayLike | None) -> list[Array]:
        labels = np.arange(len(samples)) if y is None else as_labels(y, len(samples), "sample")
        self.n_features_in_ = samples[0].size
        self.classes_, codes = np.unique(labels, return_inverse=True)
        rule = DistanceRule(self.variant, self.metric, self.anchors, self.k, self.m)
        with on_one_thread():
            self.exemplars_, own = fit_exemplars(samples, codes, rule, generator(self.random_state))
        return own


@dataclass(eq=False, repr=False, kw_only=True)
class ObjectToClassKernel(ObjectToClass):
    """The dot product of two samples' object-to-class distances, a block at a time.

    With `pooled`, the distances are first summed over the blocks, as the paper's equation 10
    prints it. The other parameters are those of `ObjectToClass`.
    """

    pooled: bool = False

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Fix the classes, and the samples that `transform` compares with."""
        self.vectors_ = self._fit_distances(X, y)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Floats:
        """Fit, and give the Gram matrix with each sample left out of its own distances."""
        return _core.dot_products(self.fit(X, y).vectors_, self.vectors_)

    def transform(self, X: ArrayLike) -> Floats:
        """The Gram matrix of `X` against the fitted samples."""
        return _core.dot_products(super().transform(X), self.vectors_)

    def _vectors(self, distances: Floats) -> Floats:
        return distances.sum(axis=1) if self.pooled else super()._vectors(distances)


def object_to_class(
    a: ArrayLike, b: ArrayLike | None = None, labels: ArrayLike | None = None, **parameters: Any
) -> Floats:
    """The Gram matrix against `b` (or itself), with an `ObjectToClassKernel` fitted on that.

    `labels` are those of `b`. Where `a` is `b`, each sample is left out of its own distances.
    """
    kernel = ObjectToClassKernel(**parameters)
    if b is None or np.array_equal(a, b):
        return kernel.fit_transform(a, labels)
    return kernel.fit(b, labels).transform(a)


def _as_blocks(X: ArrayLike) -> Array:
    try:
        samples = np.asarray(X, np.float32)
    except TypeError, ValueError:
        raise PartwiseError("samples must be an array of samples x blocks x values") from None
    samples = samples[:, None] if samples.ndim == 2 else samples
    if samples.ndim != 3 or not samples.size:
        raise PartwiseError(f"the shape {samples.shape} is not samples x blocks x values")
    if not (samples.min() > -1e15 and samples.max() < 1e15):
        raise PartwiseError("samples must not hold NaN or infinity, or a value beyond 1e15")
    return samples
