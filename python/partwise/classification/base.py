"""What every classifier has: scikit-learn's conventions, probabilities, and a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from partwise._util.arrays import Array, require_indices
from partwise._util.clusters import distribute, is_distributing, portable
from partwise._util.files import PathLike
from partwise._util.progress import step
from partwise._util.seeds import RandomState, generator
from partwise._util.threads import PicklesWithoutCaches, batched
from partwise.backbones.backbone import Networks, open_network
from partwise.classification.evaluation import ClassifierEvaluation
from partwise.classification.inputs import NETWORK_SIDE, BackboneImage, through_backbone
from partwise.classification.verdict import Match, Verdict
from partwise.data.class_folders import LabelledImages
from partwise.data.dataset import Dataset
from partwise.data.groups import groups_of_images, named_groups
from partwise.errors import PartwiseError, listing, require_choice, require_number, warn
from partwise.images.intensity import learn_range
from partwise.images.photos import (
    fingerprints,
    number_in_order,
    short_name,
    warn_of_training_images,
)
from partwise.images.pixels import PLAIN, ReadOptions, in_rgb, require_several
from partwise.learning.bins import as_sets
from partwise.learning.calibration import fit_sigmoid
from partwise.learning.embedding import BackboneFeatures, fit_scene_embedding
from partwise.learning.labels import as_labels
from partwise.learning.landmarks import choose_landmarks
from partwise.learning.svm import FOLDS
from partwise.models.archive import Archive, write_archive
from partwise.models.embedding import Embedding

Inputs = LabelledImages | Iterable[Any]
_BATCH = 256
_IMAGES_IN_A_TASK = 32
_MATCHES = 5


@dataclass(frozen=True, eq=False)
class Labelled:
    """A training set, ready for any method."""

    inputs: Sequence[Any]
    are_images: bool
    classes: Array
    codes: Array
    """Each input's index into `classes`."""
    folds: Array
    landmarks: Array | None = None
    """The inputs that get coefficients, where they are too many for all to."""

    def subset(self, indices: Array) -> Labelled:
        inputs = [self.inputs[index] for index in indices]
        codes, folds = self.codes[indices], self.folds[indices]
        return Labelled(inputs, self.are_images, self.classes, codes, folds)

    def at_landmarks(self) -> Labelled:
        return self if self.landmarks is None else self.subset(self.landmarks)


@dataclass(frozen=True, eq=False)
class _Common:
    calibration: tuple[float, float]
    validation_codes: Array
    """The true class of each training image, and the one that it got out of fold."""
    reading: ReadOptions = PLAIN
    embedding: Embedding | None = None
    trained_on: Array | None = None
    image_names: tuple[str, ...] = ()
    landmarks: Array | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    classes: tuple[Any, ...] = ()
    """These two are the estimator's own attributes, and are copied here only for its file."""

    def validate(self) -> None:
        count, kinds = len(self.validation_codes), set(map(type, self.classes))
        if len(kinds) > 1 or not kinds <= {str, int, float, bool} or len(set(self.classes)) < 2:
            raise ValueError("its classes are not two or more names or numbers")
        require_indices("validation_codes", self.validation_codes, (count, 2), len(self.classes))
        if self.landmarks is not None:
            require_indices("landmarks", self.landmarks, (self.landmarks.size,), count)
        require_number("the calibration's slope", self.calibration[0], 1e-6, 1e6)
        require_number("the calibration's intercept", self.calibration[1], -1e6, 1e6)
        fingerprinted = self.trained_on is None or self.trained_on.shape == (count,)
        if not count or not fingerprinted or len(self.image_names) not in (0, count):
            raise ValueError("its lists of the training images disagree")


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier[StateT](PicklesWithoutCaches, ClassifierMixin, BaseEstimator):
    """Subclasses learn a `State`, a dataclass that is all they need to give margins.

    Their methods get inputs that are ready: read as in training, and through any backbone.

    Attributes
    ----------
    classes_ : the labels, in order.
    validation_ : accuracy out of fold, on the training images.
    """

    KIND: ClassVar[str]
    State: ClassVar[type]
    backbone: Any = None
    channels: str = "rgb"
    random_state: RandomState = 0
    if TYPE_CHECKING:  # Learned, so not parameters.
        classes_: Array = field(init=False)
        state_: StateT = field(init=False)
        common_: _Common = field(init=False)

    def _learn(self, data: Labelled, rng: np.random.Generator) -> tuple[StateT, Array]:
        """The state, and inputs x classes of margins out of fold."""
        raise NotImplementedError

    def _margins(self, inputs: Sequence[Any]) -> Array:
        raise NotImplementedError

    def _verdicts(self, inputs: Sequence[Any]) -> list[Verdict]:
        raise NotImplementedError

    def _validate_state(self) -> None:
        """Raises ValueError for damage that would not show in the margins."""
        raise NotImplementedError

    def _are_images(self, inputs: Sequence[Any]) -> bool:
        """Or else sets of points."""
        return True

    def _takes_sets_of(self) -> int | None:
        """The dimensions of its points, if it was trained on sets."""
        return None

    def fit(self, X: Inputs, y: ArrayLike | None = None, *, channels: str | None = None) -> Self:
        """Learn from a data set of class folders, or from images and their labels.

        `channels`, here and in the other methods, replaces the classifier's own for one call.
        """
        inputs, labels = _with_labels(self._inputs(X, channels, fitting=True), X, y)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise PartwiseError(
                f"it takes two classes to classify, but there is only {listing(classes)}"
            )
        rng = generator(self.random_state)
        order, folds = np.lexsort((rng.random(len(codes)), codes)), np.empty(len(codes), int)
        groups: Sequence[Any] = named_groups(inputs, getattr(X, "group", None))
        names = tuple(short_name(one, index) for index, one in enumerate(inputs))
        reading, embedding, trained_on = PLAIN, None, None
        with threadpool_limits(1):
            if are_images := self._are_images(inputs):
                reading = learn_range(inputs, getattr(X, "reading", PLAIN))
                trained_on, inputs = fingerprints(inputs), list(map(reading.of, inputs))
                groups = groups_of_images(inputs, codes, groups).tolist()
            else:
                inputs = as_sets(inputs)
            folds[order] = number_in_order([groups[i] for i in order]) % FOLDS
            if self.backbone is not None:
                embedding, features = fit_scene_embedding(
                    open_network(self.backbone), inputs, NETWORK_SIDE, rng
                )
                inputs = list(map(BackboneImage.of, inputs, features, strict=True))
            landmarks = choose_landmarks(codes, rng)
            data = Labelled(inputs, are_images, classes, codes, folds, landmarks)
            state, margins = self._learn(data, rng)
        own = codes[:, None] == np.arange(len(classes))
        calibration = fit_sigmoid(margins.ravel().astype(float), own.ravel())
        checked = np.column_stack([codes, margins.argmax(axis=1)]).astype(np.int32)
        common = _Common(calibration, checked, reading, embedding, trained_on, names, landmarks)
        return self._use(classes, state, common)

    def margins(self, X: Inputs, *, channels: str | None = None) -> Array:
        """Inputs x classes of raw SVM values."""
        return self._margins_of_inputs(self._inputs(X, channels), X)

    def _margins_of_inputs(self, inputs: list[Any], X: Any) -> Array:
        size = _IMAGES_IN_A_TASK if is_distributing() else _BATCH
        batches = batched(map(portable, inputs) if is_distributing() else inputs, size)
        work = (
            _margins_of if is_distributing() else step(size / max(len(inputs), size))(_margins_of)
        )
        margins = distribute(work, (self, self._reading_for(X)), batches)
        return np.vstack([np.zeros((0, len(self.classes_))), *margins])

    def explain(self, X: Inputs, *, channels: str | None = None) -> list[Verdict]:
        """For each image: its label, its margin term by term, and the objects and matches."""
        batches, reading = batched(self._inputs(X, channels), _BATCH), self._reading_for(X)
        return [one for batch in batches for one in self._verdicts(self._ready(batch, reading))]

    def decision_function(self, X: Inputs, *, channels: str | None = None) -> Array:
        """As `margins`; for two classes, the second's margin over the first's."""
        margins = self.margins(X, channels=channels)
        return margins if margins.shape[1] > 2 else (margins[:, 1] - margins[:, 0]) / 2

    def predict(self, X: Inputs, *, channels: str | None = None) -> Array:
        """The likeliest label of each input."""
        best = self.margins(X, channels=channels).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Inputs, *, channels: str | None = None) -> Array:
        """Inputs x classes of probabilities, in the order of `classes_`."""
        margins = self.margins(X, channels=channels)
        slope, intercept = self.common_.calibration
        return softmax(log_expit(slope * margins + intercept), axis=1)

    def score(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        channels: str | None = None,
    ) -> float:
        """The share of the inputs that get their own label."""
        _, *labels = self._compared(X, y, channels)
        return float(accuracy_score(*labels, sample_weight=sample_weight))

    def evaluate(
        self, X: Inputs, y: ArrayLike | None = None, *, channels: str | None = None
    ) -> ClassifierEvaluation:
        """Accuracy, overall and for each class, and the confusions."""
        inputs, labels, predicted = self._compared(X, y, channels)
        warn_of_training_images(inputs, [self.common_.trained_on])
        if unknown := sorted(set(labels.tolist()) - set(self.classes_.tolist())):
            warn(f"the model does not know {listing(unknown)}, so those images count as mistakes")
        return ClassifierEvaluation(labels, predicted)

    def _compared(self, X: Any, y: Any, channels: str | None) -> tuple[list[Any], Array, Array]:
        inputs, labels = _with_labels(self._inputs(X, channels), X, y)
        best = self._margins_of_inputs(inputs, X).argmax(axis=1)
        return inputs, labels, self.classes_[best]

    @property
    def validation_(self) -> ClassifierEvaluation:
        """What `evaluate` gives, out of fold on the training inputs."""
        return ClassifierEvaluation(*self.classes_[self.common_.validation_codes.T])

    @property
    def reading_(self) -> ReadOptions:
        return self.common_.reading

    @property
    def embedding_(self) -> Embedding | None:
        return self.common_.embedding

    def save(self, path: PathLike) -> None:
        """Write a .partwise file. An existing file is replaced only by a complete new one."""
        check_is_fitted(self)
        classes = tuple(self.classes_.tolist())
        common = replace(self.common_, parameters=self._saved_parameters(), classes=classes)
        write_archive(path, self.KIND, {"common": common, "state": self.state_})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        common = archive.read(_Common, "common")
        common.validate()
        state: Any = archive.read(cls.State, "state")
        model = cls(**common.parameters)._use(np.array(common.classes), state, common)
        require_choice("channels", model.channels, ("rgb", "bgr"))
        model._validate_state()
        # Whether all the arrays fit each other shows best by using them.
        with np.errstate(all="ignore"):
            margins = model._margins([model._blank_input()])
        if margins.shape != (1, len(model.classes_)) or not np.isfinite(margins).all():
            raise ValueError("it gives no margin for each class")
        return model

    def prepare(self, backbone: Any = None, **plane: Any) -> Self:
        """Get a loaded model ready, with another source for its backbone, or another plane."""
        self.backbone = self.backbone if backbone is None else backbone
        self.common_ = replace(self.common_, reading=replace(self.reading_, **plane))
        self._ready([], self.reading_)
        return self

    def _inputs(self, X: Any, channels: str | None, fitting: bool = False) -> list[Any]:
        if not fitting:
            check_is_fitted(self)
        maybe_sets = fitting or bool(self._takes_sets_of())
        return as_inputs(X, self.channels if channels is None else channels, maybe_sets)

    def _reading_for(self, X: Any) -> ReadOptions:
        return replace(self.reading_, **getattr(X, "reading", PLAIN).plane)

    def _ready(self, inputs: Sequence[Any], reading: ReadOptions) -> Sequence[Any]:
        inputs, embedding = list(map(reading.of, inputs)), self.embedding_
        if embedding is None:
            return inputs
        network = self._networks.get(embedding.identity, self.backbone)
        return through_backbone(network, embedding, inputs)

    def _blank_input(self) -> Any:
        """On which to try a model that was read from a file, without its network."""
        if dimensions := self._takes_sets_of():
            return np.zeros((1, dimensions))
        image, embedding = np.zeros((64, 64, 3), np.uint8), self.embedding_
        if embedding is None:
            return image
        cells = np.full((8, 8, len(embedding.basis)), 64, np.uint8)
        return BackboneImage.of(image, BackboneFeatures(cells.copy, np.tile(embedding.centre, 2)))

    def _require_weights(self, intercepts: Array | None, *terms: Any) -> None:
        shape = len(self.classes_), len(self._compared_with)
        fit = all(term.coefficients.shape == shape for term in terms if term)
        if not fit or (intercepts is not None and intercepts.shape != shape[:1]):
            raise ValueError("its weights do not fit its classes and training images")

    def _most_similar(self, similarities: Array) -> list[Match]:
        names, labels = self.common_.image_names, self.validation_.truth.tolist()
        best = np.argsort(-similarities)[:_MATCHES]
        return [
            Match(names[i] if names else f"image {i}", labels[i], float(value), i)
            for i, value in zip(self._compared_with[best].tolist(), similarities[best], strict=True)
        ]

    @property
    def _compared_with(self) -> Array:
        """The training inputs that the kernels compare a new one with."""
        landmarks = self.common_.landmarks
        return np.arange(len(self.common_.validation_codes)) if landmarks is None else landmarks

    @cached_property
    def _networks(self) -> Networks:
        return Networks()

    def _saved_parameters(self) -> dict[str, Any]:
        """Those that are plain values. What the others gave is in the state."""
        plain = (str, int, float, np.number, type(None))
        return {
            key: value
            for key, value in self.get_params(deep=False).items()
            if isinstance(value, plain)
        } | {"backbone": self.embedding_ and self.embedding_.identity.source}

    def _use(self, classes: Array, state: StateT, common: _Common) -> Self:
        self.classes_, self.state_, self.common_ = classes, state, common
        return self


def _margins_of(job: tuple[Classifier[Any], ReadOptions], inputs: list[Any]) -> Array:
    model, reading = job
    return model._margins(model._ready(inputs, reading))


def as_inputs(X: Any, channels: str, maybe_sets: bool = False) -> list[Any]:
    if isinstance(X, Dataset):
        raise PartwiseError(
            f"{X.source}: has boxes, but a classifier needs a folder for each class"
        )
    X = X.images if isinstance(X, LabelledImages) else X
    if not (maybe_sets and isinstance(X, np.ndarray) and X.ndim):
        require_several(X)
    return [in_rgb(one, channels) for one in X]


def _with_labels(inputs: list[Any], X: Any, y: ArrayLike | None) -> tuple[list[Any], Array]:
    labels = X.labels if y is None and isinstance(X, LabelledImages) else y
    return inputs, as_labels(labels, len(inputs), "image")
