"""Classifying images by their Object Bank responses and object-to-class distances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from partwise import _core
from partwise.arrays import Array, Floats
from partwise.classification.base import Labelled
from partwise.classification.gram_classifier import GramClassifier
from partwise.classification.object_bank import VALUES, Bank, fit_bank
from partwise.classification.whole_image import WholeImageTerm
from partwise.data.images import ImageLike
from partwise.errors import PartwiseError, listing, require_choice
from partwise.learning.class_distances import DistanceRule, Exemplars, fit_exemplars
from partwise.learning.one_against_rest import Draft
from partwise.models.types import KernelTerm, Quantised
from partwise.progress import track
from partwise.runtime import map_batched, map_in_order
from partwise.seeds import RandomState

_DEVIATION = 127 / 4.5
"""Standardised responses are kept as bytes, in which one standard deviation is this much."""
_SCALER_IMAGES = 500
_DISTANCE_WEIGHT = 2.0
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


@dataclass(frozen=True, eq=False)
class ObjectToClassTerm:
    """Both kernels are linear, so they fold into weights: classes x objects x values."""

    responses: Responses
    exemplars: Exemplars | None
    response_weights: Quantised | None
    distance_weights: Floats | None

    def by_object(self) -> Callable[[Sequence[ImageLike]], Array]:
        """A function from images to images x classes x objects, each object's share of a margin."""
        describe = self.responses.bank.describer()
        response_weights = self.response_weights.values() if self.response_weights else None

        def shares(images: Sequence[ImageLike]) -> Array:
            coded = np.array(
                map_batched(lambda image: self.responses.coded(describe(image)), images)
            )
            pairs = [] if response_weights is None else [(coded, response_weights)]
            if self.exemplars is not None and self.distance_weights is not None:
                pairs.append((_relative(self.exemplars.distances(coded)), self.distance_weights))
            return np.sum(
                [x.swapaxes(0, 1) @ w.transpose(1, 2, 0) for x, w in pairs], axis=0
            ).transpose(1, 2, 0)

        return shares

    def pulls(self, shares: Array, code: int) -> dict[str, float]:
        """From one image's shares, how far each object draws it to a class, the most first."""
        pulls = shares[code] - shares.mean(axis=0)
        return {self.responses.bank.names[i]: float(pulls[i]) for i in np.argsort(-pulls)}

    def scorer(self) -> Callable[[Sequence[ImageLike]], Array]:
        shares = self.by_object()
        return lambda images: shares(images).sum(axis=2)


@dataclass(frozen=True, eq=False)
class ObjectToClassState:
    intercepts: Floats
    object_to_class: ObjectToClassTerm
    whole_image: WholeImageTerm | None = None


class ObjectToClassClassifier(GramClassifier):
    """Classifies scenes by the objects that respond in them.

    Parameters
    ----------
    kernel : "object-to-class" is the paper's, and "pooled" its equation 10 as printed. Its
        baselines are the "linear" SVM on the responses and the "naive-bayes" rule. "both" is the
        sum of the first and the linear kernel.
    filters, objects : as for `pw.ObjectBank`.
    variant, metric, anchors, k, m : as for `pw.ObjectToClass`.
    C : the SVM's cost; by default it is chosen by cross-validation.
    backbone : a Hugging Face name or folder, or a callable from an image to a feature map.
    channels : "bgr" for arrays from OpenCV.
    """

    KIND = "object-to-class"
    State = ObjectToClassState

    def __init__(
        self,
        kernel: str = "both",
        *,
        filters: Any = "learned",
        objects: int = 177,
        variant: str = "anchors",
        metric: str = "euclidean",
        anchors: int = 10,
        k: int = 40,
        m: int = 5,
        C: float | None = None,
        backbone: Any = None,
        channels: str = "rgb",
        random_state: RandomState = 0,
    ) -> None:
        self.kernel = kernel
        self.filters = filters
        self.objects = objects
        self.variant = variant
        self.metric = metric
        self.anchors = anchors
        self.k = k
        self.m = m
        self.C = C
        self.backbone = backbone
        self.channels = channels
        self.random_state = random_state

    def reasons(
        self, image: ImageLike, label: Any = None, *, channels: str | None = None
    ) -> dict[str, float]:
        """How far each object draws the image to a class (by default its own), the most first."""
        check_is_fitted(self)
        labels, term = self.classes_.tolist(), self.state_.object_to_class
        if label is None:
            return self.explain([image], channels=channels)[0].objects
        if label not in labels:
            raise PartwiseError(f"label is {label!r}, but must be one of {listing(labels, 30)}")
        shares = term.by_object()(self._seen(self._inputs([image], channels), self.reading_))[0]
        return term.pulls(shares, labels.index(label))

    def _learn(self, data: Labelled, rng: np.random.Generator) -> tuple[Any, Array]:
        if self.kernel != "naive-bayes":
            return super()._learn(data, rng)
        responses, _, exemplars, distances = self._describe(data, rng)
        totals = distances.sum(axis=1)
        scale = -1 / np.float32(totals.std() + 1e-9)
        weights = (
            np.eye(totals.shape[1], dtype=np.float32)[:, None].repeat(distances.shape[1], 1) * scale
        )
        term = ObjectToClassTerm(responses, exemplars, None, weights)
        return ObjectToClassState(np.zeros(len(weights), np.float32), term), totals * scale

    def _drafts(self, data: Labelled, rng: np.random.Generator) -> list[Draft]:
        responses, coded, exemplars, distances = self._describe(data, rng)
        objects = coded.shape[1]
        if self.kernel == "pooled":
            distances = distances.sum(axis=1, keepdims=True)
        gram = np.zeros((len(coded), len(coded)), np.float32)
        linear = self.kernel in ("both", "linear")
        response_scale = _add_linear_kernel(coded, gram) if linear else 0.0
        distance_scale = _add_linear_kernel(distances, gram, _DISTANCE_WEIGHT) if exemplars else 0.0

        def finish(coefficients: Floats) -> ObjectToClassTerm:
            return ObjectToClassTerm(
                responses,
                exemplars,
                Quantised.of(_weights(coded, coefficients * response_scale), 2) if linear else None,
                _weights(distances, coefficients * distance_scale).repeat(
                    objects // distances.shape[1], 1
                )
                if exemplars
                else None,
            )

        return [Draft(gram, finish)]

    def _describe(
        self, data: Labelled, rng: np.random.Generator
    ) -> tuple[Responses, Array, Exemplars | None, Floats]:
        require_choice(
            "kernel", self.kernel, ("both", "object-to-class", "pooled", "linear", "naive-bayes")
        )
        rule = DistanceRule(self.variant, self.metric, self.anchors, self.k, self.m)
        responses, coded = _coded_responses(
            fit_bank(self.filters, self.objects, data.inputs, rng), data.inputs, rng
        )
        if self.kernel == "linear":
            return responses, coded, None, np.zeros((len(coded), 1, 0), np.float32)
        exemplars, own = fit_exemplars(coded, data.codes, rule, rng)
        return responses, coded, exemplars, _relative(exemplars.distances(coded, own))


def _coded_responses(
    bank: Bank, images: Sequence[ImageLike], rng: np.random.Generator
) -> tuple[Responses, Array]:
    """Only the images that set the scales are ever held as floats."""
    order, describe = rng.permutation(len(images)), bank.describer()
    results = track(map_in_order(lambda i: describe(images[i]), order), "describing", len(images))
    first = np.array([next(results) for _ in order[:_SCALER_IMAGES]])
    spread = first.std(axis=0)
    responses = Responses(
        bank, first.mean(axis=0), _DEVIATION / (spread + 0.01 * spread.mean() + 1e-9)
    )
    coded = np.empty((len(images), len(bank.names), VALUES), np.int8)
    for index, values in zip(order, chain(first, results), strict=True):
        coded[index] = responses.coded(values)
    return responses, coded


def _relative(distances: Floats) -> Floats:
    """An unusual image is far from every class; only the differences say which it is."""
    return distances - distances.mean(axis=2, keepdims=True)


def _add_linear_kernel(features: Array, gram: Floats, weight: float = 1.0) -> float:
    """Adds it at the variance `weight`, a few columns at a time. Returns the factor used."""
    chunks = np.array_split(features, -(-features[0].size // _CHUNK), axis=1)
    flat = [chunk for chunk in chunks if chunk.size]
    scale = weight / (
        sum(float(chunk.var(axis=0, dtype=np.float32).sum()) for chunk in flat) + 1e-9
    )
    for chunk in flat:
        columns = chunk.reshape(len(chunk), -1) * np.float32(scale**0.5)
        product = _core.StructureKernel([KernelTerm(columns.shape[1], "linear")], columns)
        for first in range(0, len(columns), _CHUNK):
            gram[first : first + _CHUNK] += product(columns[first : first + _CHUNK])
    return scale


def _weights(features: Array, coefficients: Floats) -> Floats:
    return np.stack([coefficients @ block for block in features.swapaxes(0, 1)], axis=1)
