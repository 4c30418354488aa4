"""The scikit-learn face of the structure kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from partwise import _core
from partwise.arrays import Array
from partwise.classification.base import Classifier, Labelled
from partwise.classification.structure.cutouts import Cutout
from partwise.classification.structure.recogniser import Recogniser, RecogniserRunner
from partwise.classification.structure.training import Settings, train_recogniser
from partwise.errors import PartwiseError, require_choice, require_positive, require_whole
from partwise.features import hog
from partwise.learning.terms import BASE_KERNELS
from partwise.progress import track
from partwise.runtime import map_batched

_LEAST_IN_A_COMPONENT = 10


@dataclass(frozen=True, eq=False)
class StructureState:
    recognisers: tuple[Recogniser, ...]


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
        random_state: int | None = 0,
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
        self.random_state = random_state

    def _learn(self, data: Labelled, rng: np.random.Generator) -> tuple[StructureState, Array]:
        settings, count = self._settings(), len(data.codes)
        cutouts = map_batched(Cutout.of, data.inputs)
        labels = [i for i, name in enumerate(data.classes.tolist()) if name != self.background]
        recognisers, margins = [], []
        for label in track(labels, "training", len(labels)):
            for members in self._clusters(cutouts, np.flatnonzero(data.codes == label), rng):
                signs = np.where(data.codes == label, 0, -1)
                signs[members] = 1
                copies = members if self.mirror else members[:0]
                recogniser, own = train_recogniser(
                    label,
                    cutouts + [cutouts[i].mirrored() for i in copies],
                    np.r_[signs, signs[copies]],
                    np.r_[data.folds, data.folds[copies]],
                    settings,
                    rng,
                )
                recognisers.append(recogniser)
                margins.append((label, own[:count]))
        return StructureState(tuple(recognisers)), _by_class(margins, len(data.classes))

    def _prepare(self) -> list[RecogniserRunner]:
        return [RecogniserRunner(recogniser) for recogniser in self.state_.recognisers]

    def _margins(self, inputs: Sequence[Any]) -> Array:
        cutouts = map_batched(Cutout.of, inputs)
        return _by_class(
            [(one.label, one.margins(cutouts)) for one in self._engine], len(self.classes_)
        )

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
        if not 0 <= self.layout_weight < np.inf:
            raise PartwiseError(f"layout_weight is {self.layout_weight}, but must be 0 or more")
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


def _by_class(margins: list[tuple[int, Array]], classes: int) -> Array:
    """The best component of each class. The background's margin is the best class's, negated."""
    best = np.full((len(margins[0][1]), classes), -np.inf)
    for label, own in margins:
        best[:, label] = np.maximum(best[:, label], own)
    return np.where(np.isinf(best), -best.max(axis=1, keepdims=True), best)
