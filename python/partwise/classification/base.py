"""What every classifier has: scikit-learn's conventions, probabilities, and a file."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from partwise.arrays import Array
from partwise.classification.evaluation import ClassifierEvaluation
from partwise.data.class_folders import LabelledImages
from partwise.data.dataset import Dataset
from partwise.errors import PartwiseError, listing, warn
from partwise.files import PathLike
from partwise.learning.calibration import fit_sigmoid
from partwise.learning.svm import FOLDS
from partwise.models.archive import Archive, write_archive

_BATCH = 256


@dataclass(frozen=True, eq=False)
class Labelled:
    """A training set, ready for any method."""

    inputs: Sequence[Any]
    classes: Array
    codes: Array
    """Each input's index into `classes`."""
    folds: Array


@dataclass(frozen=True, eq=False)
class _Common:
    parameters: dict[str, Any]
    classes: tuple[Any, ...]
    calibration: tuple[float, float]
    validation_codes: Array
    """The true class of each training image, and the one that it got out of fold."""


class Classifier(ClassifierMixin, BaseEstimator):
    """Subclasses learn a `State`, a dataclass that is all they need to give margins.

    Attributes
    ----------
    classes_ : the labels, in order.
    validation_ : accuracy out of fold, on the training images.
    """

    KIND: ClassVar[str]
    State: ClassVar[type]
    random_state: int | None

    def _learn(self, data: Labelled, rng: np.random.Generator) -> tuple[Any, Array]:
        """The state, and inputs x classes of margins out of fold."""
        raise NotImplementedError

    def _prepare(self) -> Any:
        """What `_margins` needs that can be derived from `state_`."""
        raise NotImplementedError

    def _margins(self, inputs: Sequence[Any]) -> Array:
        raise NotImplementedError

    def fit(self, X: LabelledImages | Iterable[Any], y: ArrayLike | None = None) -> Self:
        """Learn from a data set of class folders, or from images and their labels."""
        inputs, labels = _with_labels(X, y)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise PartwiseError(
                f"it takes two classes to classify, but there is only {listing(classes)}"
            )
        rng = np.random.default_rng(self.random_state)
        folds = np.empty(len(codes), int)
        folds[np.lexsort((rng.random(len(codes)), codes))] = np.arange(len(codes)) % FOLDS
        with threadpool_limits(1):
            state, margins = self._learn(Labelled(inputs, classes, codes, folds), rng)
        own = codes[:, None] == np.arange(len(classes))
        calibration = fit_sigmoid(margins.ravel().astype(float), own.ravel())
        checked = np.column_stack([codes, margins.argmax(axis=1)]).astype(np.int32)
        return self._use(classes, state, calibration, checked)

    def margins(self, X: LabelledImages | Iterable[Any]) -> Array:
        """Inputs x classes of raw SVM values."""
        check_is_fitted(self)
        inputs = as_inputs(X)
        batches = [self._margins(inputs[i : i + _BATCH]) for i in range(0, len(inputs), _BATCH)]
        return np.vstack([np.zeros((0, len(self.classes_))), *batches])

    def decision_function(self, X: LabelledImages | Iterable[Any]) -> Array:
        """As `margins`; for two classes, the second's margin over the first's."""
        margins = self.margins(X)
        return margins if margins.shape[1] > 2 else (margins[:, 1] - margins[:, 0]) / 2

    def predict(self, X: LabelledImages | Iterable[Any]) -> Array:
        best = self.margins(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: LabelledImages | Iterable[Any]) -> Array:
        margins = self.margins(X)
        slope, intercept = self.calibration_
        return softmax(log_expit(slope * margins + intercept), axis=1)

    def score(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        return super().score(*_with_labels(X, y), sample_weight)

    def evaluate(
        self, X: LabelledImages | Iterable[Any], y: ArrayLike | None = None
    ) -> ClassifierEvaluation:
        """Accuracy, overall and for each class, and the confusions."""
        inputs, labels = _with_labels(X, y)
        predicted = self.predict(inputs)
        if unknown := sorted(set(labels.tolist()) - set(self.classes_.tolist())):
            warn(f"the model does not know {listing(unknown)}, so those images count as mistakes")
        return ClassifierEvaluation(labels, predicted)

    @property
    def validation_(self) -> ClassifierEvaluation:
        return ClassifierEvaluation(*self.classes_[self.validation_codes_.T])

    def save(self, path: PathLike) -> None:
        """Write a .partwise file. An existing file is replaced only by a complete new one."""
        check_is_fitted(self)
        classes = tuple(self.classes_.tolist())
        common = _Common(
            self._saved_parameters(), classes, self.calibration_, self.validation_codes_
        )
        write_archive(path, self.KIND, {"common": common, "state": self.state_})

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        common = archive.read(_Common, "common")
        state: Any = archive.read(cls.State, "state")
        return cls(**common.parameters)._use(
            np.array(common.classes), state, common.calibration, common.validation_codes
        )

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_engine"}

    @cached_property
    def _engine(self) -> Any:
        return self._prepare()

    def _saved_parameters(self) -> dict[str, Any]:
        """Those that are plain values. What the others gave is in the state."""
        plain = (str, int, float, np.number, type(None))
        return {
            key: value
            for key, value in self.get_params(deep=False).items()
            if isinstance(value, plain)
        }

    def _use(
        self, classes: Array, state: Any, calibration: tuple[float, float], checked: Array
    ) -> Self:
        self.classes_, self.state_ = classes, state
        self.calibration_, self.validation_codes_ = calibration, checked
        self.__dict__.pop("_engine", None)
        return self


def as_inputs(X: Any) -> list[Any]:
    if isinstance(X, LabelledImages):
        return list(X.images)
    if isinstance(X, Dataset):
        raise PartwiseError(
            f"{X.source}: has boxes, but a classifier needs a folder for each class"
        )
    if isinstance(X, str | os.PathLike) or not isinstance(X, Iterable):
        raise PartwiseError("give a list of images, even for one")
    return list(X)


def _with_labels(X: Any, y: ArrayLike | None) -> tuple[list[Any], Array]:
    inputs = as_inputs(X)
    labels = X.labels if y is None and isinstance(X, LabelledImages) else np.asarray(y)
    if not inputs or labels.shape != (len(inputs),):
        given = "no" if y is None else labels.size
        raise PartwiseError(f"there are {len(inputs)} images and {given} labels; each needs one")
    return inputs, labels
