"""The scikit-learn face of the structure kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from partwise import _core
from partwise.arrays import Array, Floats, require_indices
from partwise.classification.base import Classifier, Labelled
from partwise.classification.structure.cutouts import Cutout
from partwise.classification.structure.recogniser import Recogniser, RecogniserRunner
from partwise.classification.structure.training import Settings, train_recogniser
from partwise.classification.verdict import Verdict
from partwise.classification.whole_image import WholeImageTerm, draft_whole_image
from partwise.errors import (
    require_choice,
    require_flag,
    require_number,
    require_positive,
    require_whole,
)
from partwise.features import hog
from partwise.learning.one_against_rest import fit_one_against_rest
from partwise.learning.terms import BASE_KERNELS
from partwise.progress import track
from partwise.runtime import map_batched
from partwise.seeds import RandomState
from partwise.spreading import spread

_LEAST_IN_A_COMPONENT = 10
_WHOLE_IMAGE_WEIGHT = 3.0


@dataclass(frozen=True, eq=False)
class StructureState:
    recognisers: tuple[Recogniser, ...]
    whole_image: WholeImageTerm | None = None
    intercepts: Floats | None = None
    """With a backbone, those of the machine over the whole image."""


class StructureKernelClassifier(Classifier):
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
    backbone : a Hugging Face name or folder, or a callable from an image to a feature map.
    channels : "bgr" for arrays from OpenCV.

    >>> stripes = np.indices((48, 48))[0] % 16 / 20
    >>> images = [np.roll(s, i, (0, 1)) for s in (stripes, stripes.T) for i in range(5)]
    >>> model = StructureKernelClassifier().fit(images, ["lying"] * 5 + ["standing"] * 5)
    >>> model.predict([stripes.T]).tolist()
    ['standing']
    """

    KIND = "structure"
    State = StructureState

    def __init__(
        self,
        form: str = "structure",
        *,
        base: str = "rbf",
        parts: int = 4,
        scale_radius: int = 1,
        placement: str = "filters",
        part_weights: str = "uniform",
        layout_weight: float = 0.02,
        components: int = 1,
        cluster_by: str = "shape",
        background: Any = "background",
        C: float = 3.0,
        mirror: bool = True,
        colour: bool = True,
        soft_bins: bool = True,
        backbone: Any = None,
        channels: str = "rgb",
        random_state: RandomState = 0,
    ) -> None:
        self.form = form
        self.base = base
        self.parts = parts
        self.scale_radius = scale_radius
        self.placement = placement
        self.part_weights = part_weights
        self.layout_weight = layout_weight
        self.components = components
        self.cluster_by = cluster_by
        self.background = background
        self.C = C
        self.mirror = mirror
        self.colour = colour
        self.soft_bins = soft_bins
        self.backbone = backbone
        self.channels = channels
        self.random_state = random_state

    def _learn(self, data: Labelled, rng: np.random.Generator) -> tuple[StructureState, Array]:
        settings, count = self._settings(), len(data.codes)
        cutouts = map_batched(Cutout.of, data.inputs)
        labels = [i for i, name in enumerate(data.classes.tolist()) if name != self.background]
        clusters = [
            (label, members, rng.spawn(1)[0])
            for label in labels
            for members in self._clusters(cutouts, np.flatnonzero(data.codes == label), rng)
        ]
        job = cutouts, data.codes, data.folds, settings, self.mirror
        trained = list(track(spread(_train, job, clusters), "training", len(clusters)))
        recognisers = tuple(recogniser for recogniser, _ in trained)
        margins = _by_class([(one.label, own[:count]) for one, own in trained], len(data.classes))
        if self.backbone is None:
            return StructureState(recognisers), margins
        drafts = [draft_whole_image(data.inputs, rng)]
        whole = fit_one_against_rest(drafts, data.codes, data.folds, None)
        state = StructureState(recognisers, whole.terms[0], whole.intercepts)
        return state, margins + _WHOLE_IMAGE_WEIGHT * whole.margins

    def _validate_state(self) -> None:
        state, shape = self.state_, (len(self.classes_), len(self.common_.validation_codes))
        labels = np.array([one.label for one in state.recognisers])
        require_indices("the recognisers' labels", labels, labels.shape, shape[0])
        if len(set(labels.tolist())) < shape[0] - 1:
            raise ValueError("only the background may lack a recogniser")
        if state.whole_image and state.whole_image.coefficients.shape != shape:
            raise ValueError("its weights do not fit its classes and training images")

    def _prepare(self) -> tuple[list[RecogniserRunner], Callable[[Sequence[Any]], Array]]:
        state, classes = self.state_, len(self.classes_)
        scorer = state.whole_image and state.whole_image.scorer()

        def whole_image(inputs: Sequence[Any]) -> Array:
            if scorer is None:
                return np.zeros((len(inputs), classes))
            return _WHOLE_IMAGE_WEIGHT * (scorer(inputs) + state.intercepts)

        return [RecogniserRunner(recogniser) for recogniser in state.recognisers], whole_image

    def _margins(self, inputs: Sequence[Any]) -> Array:
        (runners, whole_image), cutouts = self._engine, map_batched(Cutout.of, inputs)
        margins = [(one.label, one.margins(cutouts)) for one in runners]
        return _by_class(margins, len(self.classes_)) + whole_image(inputs)

    def _explain(self, inputs: Sequence[Any], verdicts: list[Verdict], codes: Array) -> None:
        runners, whole_image = self._engine
        for image, verdict, code in zip(inputs, verdicts, codes, strict=True):
            own, cutout = [one for one in runners if one.label == code], Cutout.of(image)
            terms = max(
                (one.terms(cutout) for one in own or runners), key=lambda t: sum(t.values())
            )
            verdict.terms.update({name: value if own else -value for name, value in terms.items()})
            if term := self.state_.whole_image:
                verdict.terms["whole image"] = float(whole_image([image])[0, code])
                verdict.matches[:] = self._most_similar(term.similarities()([image])[0])

    def _settings(self) -> Settings:
        require_choice("form", self.form, ("structure", "root", "dpm", "max"))
        require_choice("base", self.base, BASE_KERNELS)
        require_choice("placement", self.placement, ("filters", "kernel"))
        require_choice("part_weights", self.part_weights, ("uniform", "learned"))
        require_choice("cluster_by", self.cluster_by, ("shape", "appearance"))
        require_whole("parts", self.parts, 0, 16)
        require_whole("scale_radius", self.scale_radius, 0, 6)
        require_whole("components", self.components, 1, 32)
        require_positive("C", self.C)
        require_number("layout_weight", self.layout_weight, 0, 1e12)
        for name in ("mirror", "colour", "soft_bins"):
            require_flag(name, getattr(self, name))
        return Settings(*(getattr(self, field.name) for field in fields(Settings)))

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
    job: tuple[list[Cutout], Array, Array, Settings, bool],
    cluster: tuple[int, Array, np.random.Generator],
) -> tuple[Recogniser, Array]:
    (cutouts, codes, folds, settings, mirror), (label, members, rng) = job, cluster
    signs = np.where(codes == label, 0, -1)
    signs[members] = 1
    copies = members if mirror else members[:0]
    return train_recogniser(
        label,
        cutouts + [cutouts[i].mirrored() for i in copies],
        np.r_[signs, signs[copies]],
        np.r_[folds, folds[copies]],
        settings,
        rng,
    )


def _by_class(margins: list[tuple[int, Array]], classes: int) -> Array:
    """The best component of each class. The background's margin is the best class's, negated."""
    best = np.full((len(margins[0][1]), classes), -np.inf)
    for label, own in margins:
        best[:, label] = np.maximum(best[:, label], own)
    return np.where(np.isinf(best), -best.max(axis=1, keepdims=True), best)
