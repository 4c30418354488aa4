"""Linear kernels on an image's Object Bank responses and on its object-to-class distances."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.progress import track
from partwise._util.threads import map_batched, map_in_order
from partwise.classification.object_bank import VALUES, Bank, fit_bank
from partwise.classification.terms.base import Contribution, FittedTerm, GramTerm
from partwise.errors import require_choice
from partwise.images.pixels import ImageLike
from partwise.learning.class_distances import DistanceRule, Exemplars, fit_exemplars
from partwise.models.types import Quantised

_DEVIATION = 127 / 4.5
"""Standardised responses are kept as bytes, in which one standard deviation is this much."""
_SCALER_IMAGES = 500
_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Responses:
    """From an image to objects x values of standardised responses, in bytes."""

    bank: Bank
    mean: Floats
    scale: Floats

    def __post_init__(self) -> None:
        if not self.mean.shape == self.scale.shape == (len(self.bank.names), VALUES):
            raise ValueError("the responses' scales do not fit the bank")

    def coded(self, responses: Floats) -> Array:
        return np.clip(np.rint((responses - self.mean) * self.scale), -127, 127).astype(np.int8)

    def of(self, images: Sequence[ImageLike]) -> Array:
        return np.array(map_batched(lambda image: self.coded(self.bank.describe(image)), images))


@dataclass(frozen=True, eq=False)
class ObjectToClassTerm(FittedTerm):
    """Both kernels are linear, so they fold into weights: classes x objects x values."""

    responses: Responses
    exemplars: Exemplars | None
    response_weights: Quantised | None
    distance_weights: Quantised | None

    def contribution(self, inputs: Sequence[ImageLike]) -> Contribution:
        coded, (on_responses, on_distances) = self.responses.of(inputs), self._weights
        pairs = [] if on_responses is None else [(coded, on_responses)]
        if self.exemplars is not None and on_distances is not None:
            pairs.append((_relative(self.exemplars.distances(coded)), on_distances))
        products = [x.swapaxes(0, 1) @ weights.transpose(1, 2, 0) for x, weights in pairs]
        by_object = np.sum(products, axis=0).transpose(1, 2, 0)
        return Contribution(by_object.sum(axis=2), by_object=by_object)

    def pulls(self, by_object: Array, code: int) -> dict[str, float]:
        """How far each object draws an image to a class, the most first."""
        pulls = by_object[code] - by_object.mean(axis=0)
        return {self.responses.bank.names[i]: float(pulls[i]) for i in np.argsort(-pulls)}

    @cached_property
    def _weights(self) -> list[Floats | None]:
        both = self.response_weights, self.distance_weights
        return [own.values() if own else None for own in both]


@dataclass(eq=False, repr=False)
class ObjectToClassOptions:
    """`pw.ObjectToClassClassifier` explains them."""

    kernel: str = "both"
    _: KW_ONLY
    filters: Any = "learned"
    objects: int = 177
    variant: str = "anchors"
    metric: str = "euclidean"
    anchors: int = 10
    k: int = 40
    m: int = 5


class ObjectToClassGram(GramTerm):
    NAME = "object_to_class"

    def __init__(
        self,
        images: Sequence[ImageLike],
        codes: Array,
        options: ObjectToClassOptions,
        rng: np.random.Generator,
        distance_weight: float = 2.0,
    ) -> None:
        self._kernel = kernel = options.kernel
        require_choice(
            "kernel", kernel, ("both", "object-to-class", "pooled", "linear", "naive-bayes")
        )
        rule = DistanceRule(options.variant, options.metric, options.anchors, options.k, options.m)
        bank = fit_bank(options.filters, options.objects, images, rng)
        self._responses, self._coded = _coded_responses(bank, images, rng)
        self._exemplars, self._response_scale, self._distance_scale = None, 0.0, 0.0
        self._distances: Floats = np.zeros(0, np.float32)
        if kernel in ("both", "linear"):
            self._response_scale = 1 / _variance(self._coded)
        if kernel != "linear":
            self._exemplars, own = fit_exemplars(self._coded, codes, rule, rng)
            self._distances = self._distances_of(self._coded, own)
        if kernel not in ("linear", "naive-bayes"):
            self._distance_scale = distance_weight / _variance(self._distances)
        self.gram = self._against(self._coded, self._distances)

    def rows(self, inputs: Sequence[ImageLike]) -> Floats:
        coded = self._responses.of(inputs)
        return self._against(coded, self._distances_of(coded))

    def _distances_of(self, coded: Array, own: list[Array] | None = None) -> Floats:
        if self._exemplars is None:
            return self._distances
        distances = _relative(self._exemplars.distances(coded, own))
        return distances.sum(axis=1, keepdims=True) if self._kernel == "pooled" else distances

    def _against(self, coded: Array, distances: Floats) -> Floats:
        values = np.zeros((len(coded), len(self._coded)), np.float32)
        _add_products(coded, self._coded, self._response_scale, values)
        _add_products(distances, self._distances, self._distance_scale, values)
        return values

    def fitted(self, coefficients: Floats) -> ObjectToClassTerm:
        on_responses = on_distances = None
        if self._response_scale:
            on_responses = Quantised.of(
                _weights(self._coded, coefficients * self._response_scale), 2
            )
        if self._exemplars:
            weights = _weights(self._distances, coefficients * self._distance_scale)
            weights = weights.repeat(self._coded.shape[1] // weights.shape[1], 1)
            on_distances = Quantised.of(weights, 2)
        return ObjectToClassTerm(self._responses, self._exemplars, on_responses, on_distances)

    def naive_bayes(self) -> tuple[ObjectToClassTerm, Array]:
        """The rule that takes the nearest class, with no SVM; and the training images' margins."""
        (_, objects, classes), totals = self._distances.shape, self._distances.sum(axis=1)
        scale = -1 / np.float32(totals.std() + 1e-9)
        weights = np.eye(classes, dtype=np.float32)[:, None].repeat(objects, 1) * scale
        term = ObjectToClassTerm(self._responses, self._exemplars, None, Quantised.of(weights, 2))
        return term, totals * scale


def _coded_responses(
    bank: Bank, images: Sequence[ImageLike], rng: np.random.Generator
) -> tuple[Responses, Array]:
    """Only the images that set the scales are ever held as floats."""
    order, describe = rng.permutation(len(images)), bank.describe
    results = map_in_order(lambda i: describe(images[i]), order)
    results = track(results, "describing", len(images), 0.6)
    first = np.array([next(results) for _ in order[:_SCALER_IMAGES]])
    spread = first.std(axis=0)
    scale: Array = _DEVIATION / (spread + 0.01 * spread.mean() + 1e-9)
    responses = Responses(bank, first.mean(axis=0), scale)
    coded = np.empty((len(images), len(bank.names), VALUES), np.int8)
    for index, values in zip(order, chain(first, results), strict=True):
        coded[index] = responses.coded(values)
    return responses, coded


def _relative(distances: Floats) -> Floats:
    """An unusual image is far from every class; only the differences say which it is."""
    return distances - distances.mean(axis=2, keepdims=True)


def _chunks(features: Array) -> list[Array]:
    """A few columns at a time, so that bytes are never all held as floats."""
    return np.array_split(features, min(-(-features[0].size // _CHUNK), features.shape[1]), axis=1)


def _variance(features: Array) -> float:
    return sum(float(own.var(axis=0, dtype=np.float32).sum()) for own in _chunks(features)) + 1e-9


def _add_products(rows: Array, columns: Array, scale: float, out: Floats) -> None:
    if not scale:
        return
    for ours, theirs in zip(_chunks(rows), _chunks(columns), strict=True):
        left, right = (x.reshape(len(x), -1) * np.float32(scale**0.5) for x in (ours, theirs))
        for first in range(0, len(left), _CHUNK):
            out[first : first + _CHUNK] += _core.dot_products(left[first : first + _CHUNK], right)


def _weights(features: Array, coefficients: Floats) -> Floats:
    return np.stack([coefficients @ block for block in features.swapaxes(0, 1)], axis=1)
