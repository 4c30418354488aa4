"""The linear stage: a latent SVM over roots and parts, with hard-negative mining."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise import _core
from partwise.arrays import Array
from partwise.detection.training.examples import Examples, Scene
from partwise.detection.training.parts import HARD, add_parts
from partwise.detection.training.windows import Windows, fit_component
from partwise.errors import PartwiseError
from partwise.learning.reduction import principal_axes
from partwise.learning.svm import FOLDS
from partwise.models.pruning import partial_margins, with_cutoffs
from partwise.models.types import Component, StarModel, mirror_cells
from partwise.runtime import map_in_order

PARTS = 5
_MOST_POSITIVES = 1000
_NEW_NEGATIVES = 1000
_KEPT_NEGATIVES = 2000
# Each round places the objects anew, and then mines so many images before each fit.
_ROOT_ROUNDS = [[8], [16]]
_PART_ROUNDS = [[8, 16], [32], [64, 128]]
_BACKGROUND_OVERLAP = 0.3
MATCH_OVERLAP = 0.5
OVERLAP_REWARD = 3.0


class LatentTrainer:
    """Holds one of each pair of mirror images, and the windows that it was last fitted to."""

    def __init__(
        self, examples: Examples, blank: StarModel, mirror: bool, rng: np.random.Generator
    ) -> None:
        self._examples = examples
        self._blank = blank
        self._faces = 2 if mirror else 1
        self._rng = rng
        self._components = list(blank.components)
        self._windows: list[Windows] = []
        counts = np.cumsum([len(scene.truth.objects) for scene in examples.with_objects])
        self._sources = examples.with_objects[: int(np.searchsorted(counts, _MOST_POSITIVES)) + 1]
        mined = examples.scenes[: 2 * len(examples.originals)]  # Close-ups must not crowd them out.
        self._to_mine = [mined[i] for i in rng.permutation(len(mined))]

    def train(self) -> None:
        self._start()
        self._rounds("roots", _ROOT_ROUNDS)
        self._components = add_parts(self._components, PARTS)
        self._windows = [windows[np.zeros(0, int)] for windows in self._windows]
        self._rounds("parts", _PART_ROUNDS)

    def _rounds(self, step: str, rounds: list[list[int]]) -> None:
        for batches in rounds:
            self._relabel(step)
            for images in batches:
                self._mine(step, images)
                self._fit()

    def model(self, without_fold: int | None = None) -> StarModel:
        """Without a fold, the filters are fitted again to the other folds' windows."""
        components = self._components
        if without_fold is not None:
            components = [
                with_cutoffs(
                    fit_component(component, windows, windows.folds != without_fold).component,
                    [part.cutoff for part in component.parts],
                )
                if (windows.positive & (windows.folds != without_fold)).any()
                else component
                for component, windows in zip(components, self._windows, strict=True)
            ]
        faces = [(c, c.mirror_image())[: self._faces] for c in components]
        return replace(self._blank, components=tuple(c for pair in faces for c in pair))

    def fold_models(self) -> list[StarModel]:
        return list(map_in_order(self.model, range(FOLDS)))

    def _start(self) -> None:
        """Roots from the best-fitting windows, against random ones."""
        search = _core.StarSearch(replace(self._blank, components=tuple(self._components)))
        count = len(self._components)
        per_scene = math.ceil(600 / len(self._sources))

        def gather(scene: Scene, pyramid: _core.Pyramid) -> list[Windows]:
            positives = self._positives(search, scene, pyramid, faces=1, reward=1.0)
            rng = np.random.default_rng([seed, scene.index])
            found = search.match(
                pyramid, _random_boxes(scene, self._blank, per_scene, rng), 0.5, 1.0
            )
            usable = np.isfinite(found.margins) & _is_background(scene, found.boxes)
            return _joined(
                [positives, _read(found, np.flatnonzero(usable), pyramid, scene, False, count, 1)]
            )

        seed = int(self._rng.integers(2**32))
        windows = _joined(list(self._examples.map(gather, self._sources, "first roots")))
        self._keep_used(windows)
        if self._faces == 2:
            self._windows = [
                self._face_one_way(*pair)
                for pair in zip(self._components, self._windows, strict=True)
            ]
        self._fit()

    def _face_one_way(self, component: Component, windows: Windows) -> Windows:
        """Flips windows so that the main difference from their mirror images has one sign."""
        cells = windows.cells.reshape(len(windows), *component.root.shape)
        mirrored = mirror_cells(cells)
        lopsided = (cells.astype(np.float32) - mirrored).reshape(len(windows), -1)
        own = lopsided[windows.positive]
        axis = principal_axes(np.concatenate([own, -own]), 1, self._rng)[0]
        flip = (lopsided @ axis < 0) & windows.positive
        return replace(
            windows,
            cells=np.where(flip[:, None], mirrored.reshape(len(windows), -1), windows.cells),
        )

    def _relabel(self, step: str) -> None:
        """Gives each object the component, the side and the placement that suit it best."""
        search = _core.StarSearch(self.model())

        def place(scene: Scene, pyramid: _core.Pyramid) -> list[Windows]:
            return self._positives(search, scene, pyramid, self._faces, OVERLAP_REWARD)

        self._windows = [windows[~windows.positive] for windows in self._windows]
        self._keep_used(_joined([*self._examples.map(place, self._sources, step), self._windows]))

    def _mine(self, step: str, images: int) -> None:
        """Adds the hard negatives of the next few images."""
        search, count = _core.StarSearch(self.model()), len(self._components)
        scenes = self._to_mine[:images]
        self._to_mine = self._to_mine[images:] + scenes
        share = math.ceil(_NEW_NEGATIVES / len(scenes))

        def mine(scene: Scene, pyramid: _core.Pyramid) -> list[Windows]:
            found = search.search(pyramid, HARD, 0.0, 0.5)
            hard = np.flatnonzero(_is_background(scene, found.boxes))
            owners = found.components[hard] // self._faces
            hard = np.concatenate([hard[owners == i][:share] for i in range(count)])
            return _read(found, hard, pyramid, scene, False, count, self._faces)

        mined = _joined(list(self._examples.map(mine, scenes, step)))
        for index, new in enumerate(mined):  # One at a time, so that few copies exist at once.
            old = self._windows[index]
            self._windows[index] = old = old[old.positive | ~np.isin(old.keys, new.keys)]
            self._windows[index] = Windows.join([old, new])

    def _positives(
        self,
        search: _core.StarSearch,
        scene: Scene,
        pyramid: _core.Pyramid,
        faces: int,
        reward: float,
    ) -> list[Windows]:
        objects, count = scene.truth.objects, len(self._components)
        found = search.match(pyramid, objects, MATCH_OVERLAP, reward)
        worth = (found.margins + reward * scene.nearest_objects(found.boxes)[0]).reshape(
            len(objects), count * faces
        )
        best = np.arange(len(objects)) * count * faces + worth.argmax(axis=1)
        return _read(
            found, best[np.isfinite(found.margins[best])], pyramid, scene, True, count, faces
        )

    def _keep_used(self, windows: list[Windows]) -> None:
        """Drops the components that no object chose."""
        used = [i for i, group in enumerate(windows) if group.positive.any()]
        if not used:
            raise PartwiseError(
                f"no window fits any box of {self._examples.label!r}: they are too thin or small "
                "for their images; draw them larger, or leave the class out with --classes"
            )
        self._components = [self._components[i] for i in used]
        self._windows = [windows[i] for i in used]

    def _fit(self) -> None:
        _core.release_freed_memory()
        fits = list(
            map_in_order(
                lambda pair: fit_component(*pair), zip(self._components, self._windows, strict=True)
            )
        )
        for index, fit in enumerate(fits):
            windows = replace(self._windows[index], multipliers=fit.multipliers)
            hardness = np.where(windows.positive, np.inf, fit.margins)
            hardest = np.argsort(-hardness, kind="stable")[
                : windows.positive.sum() + _KEPT_NEGATIVES
            ]
            self._windows[index] = windows = windows[hardest]
            self._components[index] = _pruned(fit.component, windows, hardness[hardest])


def _pruned(component: Component, windows: Windows, margins: Array) -> Component:
    """Cutoffs that nearly all objects and most hard negatives pass."""
    if not component.parts:
        return component
    near = np.flatnonzero(margins > HARD)
    some = windows[near[:: 1 + len(near) // 500]]
    partial = partial_margins(component, some.cells, some.displacements)
    # Where no negative is hard, the objects' own partial margins leave new objects no room.
    gains = np.quantile(partial[:, -1:] - partial[:, :-1], 0.05, axis=0)
    return with_cutoffs(
        component, np.minimum(np.quantile(partial[:, :-1], 0.05, axis=0), HARD - gains)
    )


def _is_background(scene: Scene, boxes: Array) -> Array:
    return (scene.nearest_objects(boxes)[0] < _BACKGROUND_OVERLAP) & ~scene.is_doubtful(boxes)


def _read(
    found: _core.Candidates,
    chosen: Array,
    pyramid: _core.Pyramid,
    scene: Scene,
    positive: bool,
    count: int,
    faces: int,
) -> list[Windows]:
    """The chosen candidates' windows, by component."""
    owners = found.components[chosen] // faces
    return [
        Windows.read(found.take(chosen[owners == i]), pyramid, positive, scene)
        for i in range(count)
    ]


def _joined(groups: Sequence[list[Windows]]) -> list[Windows]:
    return [Windows.join(list(column)) for column in zip(*groups, strict=True)]


def _random_boxes(scene: Scene, model: StarModel, count: int, rng: np.random.Generator) -> Array:
    windows = np.array([component.window for component in model.components])
    shapes = (windows[:, 2:] - windows[:, :2])[rng.integers(len(windows), size=count)]
    extents = shapes * model.features.unit(model.first_level) * 2 ** rng.uniform(0, 1.5, (count, 1))
    corners = rng.uniform(size=(count, 2)) * (np.array(scene.size) - extents)
    return np.hstack([corners, corners + extents])
