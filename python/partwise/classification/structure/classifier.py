"""The scikit-learn face of the structure kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from partwise import _core
from partwise._util.arrays import Array, Floats, require_indices
from partwise._util.clusters import distribute
from partwise._util.progress import track
from partwise._util.threads import map_batched
from partwise.classification.base import Classifier, Labelled
from partwise.classification.gram_classifier import fit_machines
from partwise.classification.structure.cutouts import Cutout
from partwise.classification.structure.options import StructureOptions
from partwise.classification.structure.recogniser import Recogniser
from partwise.classification.structure.training import train_recogniser
from partwise.classification.terms.base import Contribution
from partwise.classification.terms.whole_image import WholeImageGram, WholeImageTerm
from partwise.classification.verdict import Verdict
from partwise.features import hog

_LEAST_IN_A_COMPONENT = 10
_WHOLE_IMAGE_WEIGHT = 3.0


@dataclass(frozen=True, eq=False)
class StructureState:
    recognisers: tuple[Recogniser, ...]
    whole_image: WholeImageTerm | None = None
    intercepts: Floats | None = None
    """With a backbone, those of the machine over the whole image."""


@dataclass(eq=False, repr=False, kw_only=True)
class StructureKernelClassifier(Classifier[StructureState], StructureOptions):
    """Classifies cut-out images with a part model and a structure kernel for each class.

    Parameters
    ----------
    form : "structure" is the paper's equation 5. Its special cases are "root" (equation 7), "dpm"
        (equation 8, the linear part model; with parts=0, Dalal and Triggs's) and "max" (9).
    base : the kernel on appearance: "rbf", "polynomial" or "linear".
    parts : their number. They are placed symmetrically and cover about 80% of the root.
    scale_radius : the paper's L, in levels a factor of 0.906 apart.
    placement : whether parts are placed by their "filters" or by the "kernel" (equation 29).
    part_weights : "uniform", or "learned" in turn with the SVM.
    layout_weight : the paper's lambda.
    components, cluster_by : models for each class, over clusters by "shape" or "appearance".
    background : a label that means none of the others, and so needs no model.
    C : the SVM's cost.
    mirror : whether to learn from mirror images too.
    colour : whether to add colour to the paper's features.
    soft_bins : whether HOG shares votes between directions, as the paper's does.
    backbone : "mobilenet", "dinov2", an .onnx file, a Hugging Face name or folder, or a callable
        from an image to a feature map.
    channels : "bgr" for arrays from OpenCV.

    >>> stripes = np.indices((48, 48))[0] % 16 / 20
    >>> images = [np.roll(s, i, (0, 1)) for s in (stripes, stripes.T) for i in range(5)]
    >>> model = StructureKernelClassifier().fit(images, ["lying"] * 5 + ["standing"] * 5)
    >>> model.predict([stripes.T]).tolist()
    ['standing']
    """

    KIND = "structure"
    State = StructureState
    background: Any = "background"

    def _learn(self, data: Labelled, rng: np.random.Generator) -> tuple[StructureState, Array]:
        self._validate_options()
        cutouts = map_batched(Cutout.of, data.inputs)
        labels = [i for i, name in enumerate(data.classes.tolist()) if name != self.background]
        clusters = [
            (label, members, rng.spawn(1)[0])
            for label in labels
            for members in self._clusters(cutouts, np.flatnonzero(data.codes == label), rng)
        ]
        # Without the backbone, which need not survive the way to a worker.
        options = StructureOptions(
            **{f.name: getattr(self, f.name) for f in fields(StructureOptions)}
        )
        job = cutouts, data.codes, data.folds, options
        trained = list(track(distribute(_train, job, clusters), "training", len(clusters)))
        recognisers, own = zip(*trained, strict=True)
        margins = _by_class(recognisers, np.column_stack(own), len(data.classes))
        if self.backbone is None:
            return StructureState(recognisers), margins
        whole = WholeImageGram(data.at_landmarks().inputs, rng)
        svms = fit_machines([whole], data, None)
        state = StructureState(recognisers, whole.fitted(svms.coefficients[0]), svms.intercepts)
        return state, margins + _WHOLE_IMAGE_WEIGHT * svms.margins

    def _margins(self, inputs: Sequence[Any]) -> Array:
        return self._run(inputs)[0]

    def _verdicts(self, inputs: Sequence[Any]) -> list[Verdict]:
        (margins, windows, whole), recognisers = self._run(inputs), self.state_.recognisers
        verdicts = []
        for i, (best, found) in enumerate(zip(margins.argmax(axis=1), windows, strict=True)):
            own = [k for k, one in enumerate(recognisers) if one.label == best]
            k = max(own or range(len(found)), key=lambda k: found[k].margins[0])
            terms = {name: v if own else -v for name, v in recognisers[k].terms(found[k]).items()}
            verdicts.append(Verdict(self.classes_[best].item(), float(margins[i, best]), terms))
            if whole and whole.similarities is not None:
                terms["whole image"] = float(whole.margins[i, best])
                verdicts[-1].matches[:] = self._most_similar(whole.similarities[i])
        return verdicts

    def _run(
        self, inputs: Sequence[Any]
    ) -> tuple[Array, list[list[_core.Candidates]], Contribution | None]:
        """The margins; each recogniser's window on each input; and what the whole image adds."""
        state, cutouts = self.state_, map_batched(Cutout.of, inputs)
        # One recogniser at a time keeps its support vectors in the cache.
        found = [map_batched(one.recognise, cutouts) for one in state.recognisers]
        own = np.array([[window.margins[0] for window in windows] for windows in found]).T
        margins, whole = _by_class(state.recognisers, own, len(self.classes_)), None
        if state.whole_image:
            whole = state.whole_image.contribution(inputs)
            whole = replace(whole, margins=_WHOLE_IMAGE_WEIGHT * (whole.margins + state.intercepts))
            margins += whole.margins
        return margins, list(map(list, zip(*found, strict=True))), whole

    def _validate_state(self) -> None:
        labels = np.array([one.label for one in self.state_.recognisers])
        require_indices("the recognisers' labels", labels, labels.shape, len(self.classes_))
        if len(set(labels.tolist())) < len(self.classes_) - 1:
            raise ValueError("only the background may lack a recogniser")
        self._require_weights(self.state_.intercepts, self.state_.whole_image)

    def _clusters(
        self, cutouts: list[Cutout], members: Array, rng: np.random.Generator
    ) -> list[Array]:
        if self.components == 1:
            return [members]
        if self.cluster_by == "shape":
            points = np.log([[cutouts[i].aspect] for i in members])
        else:
            squares = (
                _core.resize(cutouts[i].pixels, 64, 64).transpose(1, 2, 0) / 255 for i in members
            )
            points = np.array([hog(square).ravel() for square in squares])
        count = min(
            self.components,
            max(1, len(members) // _LEAST_IN_A_COMPONENT),
            len(np.unique(points, axis=0)),
        )
        clusters = KMeans(count, n_init=5, random_state=rng.integers(2**31)).fit_predict(points)
        return [members[clusters == cluster] for cluster in np.unique(clusters)]


def _train(
    job: tuple[list[Cutout], Array, Array, StructureOptions],
    cluster: tuple[int, Array, np.random.Generator],
) -> tuple[Recogniser, Array]:
    (cutouts, codes, folds, options), (label, members, rng) = job, cluster
    signs = np.where(codes == label, 0, -1)
    signs[members] = 1
    copies = members if options.mirror else members[:0]
    cutouts = cutouts + [cutouts[i].mirrored() for i in copies]
    signs, folds = np.r_[signs, signs[copies]], np.r_[folds, folds[copies]]
    recogniser, margins = train_recogniser(label, cutouts, signs, folds, options, rng)
    return recogniser, margins[: len(codes)]


def _by_class(recognisers: Sequence[Recogniser], margins: Array, classes: int) -> Array:
    """The best component of each class. The background's margin is the best class's, negated."""
    best = np.full((len(margins), classes), -np.inf)
    for one, own in zip(recognisers, margins.T, strict=True):
        best[:, one.label] = np.maximum(best[:, one.label], own)
    return np.where(np.isinf(best), -best.max(axis=1, keepdims=True), best)
