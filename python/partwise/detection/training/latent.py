"""The linear stage: a latent SVM over roots and parts, with hard-negative mining."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise._util.threads import map_in_order
from partwise.detection.training.examples import Examples, TrainingImage
from partwise.detection.training.options import TrainingOptions
from partwise.errors import PartwiseError
from partwise.learning.reduction import principal_axes
from partwise.learning.svm import FOLDS
from partwise.models.pruning import partial_margins, with_cutoffs
from partwise.models.types import Component, StarModel, mirror_cells
from partwise.parts.initialisation import add_parts
from partwise.parts.windows import Windows, fit_component


class LatentTrainer:
    """Holds one of each pair of mirror images, and the windows that it was last fitted to."""

    def __init__(
        self,
        examples: Examples,
        blank: StarModel,
        options: TrainingOptions,
        rng: np.random.Generator,
    ) -> None:
        self._examples, self._blank, self._rng = examples, blank, rng
        self._options, self._parts = options.latent, options.parts
        self._faces = 2 if options.mirror else 1
        self._components = list(blank.components)
        self._windows: list[Windows] = []
        counts = np.cumsum([len(image.truth.objects) for image in examples.with_objects])
        enough = np.searchsorted(counts, options.latent.most_positives) + 1
        self._sources = examples.with_objects[:enough]
        mined = examples.images[: 2 * len(examples.originals)]  # Close-ups must not crowd them out.
        self._to_mine = [mined[i] for i in rng.permutation(len(mined))]

    def train(self) -> None:
        self._start()
        self._rounds("roots", self._options.root_rounds)
        self._components = add_parts(self._components, self._options.parts, self._parts)
        self._windows = [windows[np.zeros(0, int)] for windows in self._windows]
        self._rounds("parts", self._options.part_rounds)

    def _rounds(self, step: str, rounds: Sequence[Sequence[int]]) -> None:
        for batches in rounds:
            self._relabel(step)
            for count in batches:
                self._mine(step, count)
                self._fit()

    def model(self, without_fold: int | None = None) -> StarModel:
        """Without a fold, the filters are fitted again to the other folds' windows."""
        components = self._components
        if without_fold is not None:
            components = [
                with_cutoffs(
                    fit_component(
                        component, windows, self._parts, windows.folds != without_fold
                    ).component,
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
        per_image = math.ceil(600 / len(self._sources))

        def gather(image: TrainingImage, pyramid: _core.Pyramid) -> list[Windows]:
            positives = self._positives(search, image, pyramid, faces=1, reward=1.0)
            rng = np.random.default_rng([seed, image.index])
            found = search.match(
                pyramid, _random_boxes(image, self._blank, per_image, rng), 0.5, 1.0
            )
            usable = np.isfinite(found.margins) & self._is_background(image, found.boxes)
            groups = self._by_component(found, np.flatnonzero(usable), faces=1)
            return _joined([positives, [_windows(own, pyramid, image, False) for own in groups]])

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

        def place(image: TrainingImage, pyramid: _core.Pyramid) -> list[Windows]:
            return self._positives(
                search, image, pyramid, self._faces, self._options.overlap_reward
            )

        self._windows = [windows[~windows.positive] for windows in self._windows]
        self._keep_used(_joined([*self._examples.map(place, self._sources, step), self._windows]))

    def _mine(self, step: str, batch: int) -> None:
        """Adds the hard negatives of the next few images."""
        search = _core.StarSearch(self.model())
        images = self._to_mine[:batch]
        self._to_mine = self._to_mine[batch:] + images
        quota = math.ceil(self._options.new_negatives / len(images))

        def mine(image: TrainingImage, pyramid: _core.Pyramid) -> list[Windows]:
            found = search.search(pyramid, self._parts.hard_margin, pre_nms_iou=0.5)
            hard = np.flatnonzero(self._is_background(image, found.boxes))
            groups = self._by_component(found, hard, self._faces, quota)
            return [_windows(own, pyramid, image, False) for own in groups]

        mined = _joined(list(self._examples.map(mine, images, step)))
        for index, new in enumerate(mined):  # One at a time, so that few copies exist at once.
            old = self._windows[index]
            self._windows[index] = old = old[old.positive | ~np.isin(old.keys, new.keys)]
            self._windows[index] = Windows.join([old, new])

    def _positives(
        self,
        search: _core.StarSearch,
        image: TrainingImage,
        pyramid: _core.Pyramid,
        faces: int,
        reward: float,
    ) -> list[Windows]:
        objects, count = image.truth.objects, len(self._components)
        found = search.match(pyramid, objects, self._options.match_iou, reward)
        worth = (found.margins + reward * image.nearest_objects(found.boxes)[0]).reshape(
            len(objects), count * faces
        )
        best = np.arange(len(objects)) * count * faces + worth.argmax(axis=1)
        groups = self._by_component(found, best[np.isfinite(found.margins[best])], faces)
        return [_windows(own, pyramid, image, True) for own in groups]

    def _by_component(
        self, found: _core.Candidates, chosen: Array, faces: int, most: int | None = None
    ) -> list[_core.Candidates]:
        """Each of the search's components is one of `faces` mirror images of ours."""
        owners = found.components[chosen] // faces
        return [found.take(chosen[owners == i][:most]) for i in range(len(self._components))]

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
        pairs = zip(self._components, self._windows, strict=True)
        fits = list(map_in_order(lambda pair: fit_component(*pair, self._parts), pairs))
        for index, fit in enumerate(fits):
            windows = replace(self._windows[index], multipliers=fit.multipliers)
            hardness = np.where(windows.positive, np.inf, fit.margins)
            kept = windows.positive.sum() + self._options.kept_negatives
            hardest = np.argsort(-hardness, kind="stable")[:kept]
            self._windows[index] = windows = windows[hardest]
            self._components[index] = _pruned(
                fit.component, windows, hardness[hardest], self._parts.hard_margin
            )

    def _is_background(self, image: TrainingImage, boxes: Array) -> Array:
        apart = image.nearest_objects(boxes)[0] < self._options.background_iou
        return apart & ~image.is_doubtful(boxes)


def _pruned(component: Component, windows: Windows, margins: Array, hard: float) -> Component:
    """Cutoffs that nearly all objects and most hard negatives pass."""
    if not component.parts:
        return component
    near = np.flatnonzero(margins > hard)
    some = windows[near[:: 1 + len(near) // 500]]
    partial = partial_margins(component, some.cells, some.displacements)
    # Where no negative is hard, the objects' own partial margins leave new objects no room.
    gains = np.quantile(partial[:, -1:] - partial[:, :-1], 0.05, axis=0)
    return with_cutoffs(
        component, np.minimum(np.quantile(partial[:, :-1], 0.05, axis=0), hard - gains)
    )


def _windows(
    found: _core.Candidates, pyramid: _core.Pyramid, image: TrainingImage, positive: bool
) -> Windows:
    return Windows(
        *found.window_features(pyramid),
        positive=np.full(len(found), positive),
        folds=np.full(len(found), image.fold, np.int8),
        keys=np.array([hash((image.index, *box)) for box in found.boxes.tolist()], np.int64),
        multipliers=np.zeros(len(found), np.float32),
    )


def _joined(groups: Sequence[list[Windows]]) -> list[Windows]:
    return [Windows.join(list(column)) for column in zip(*groups, strict=True)]


def _random_boxes(
    image: TrainingImage, model: StarModel, count: int, rng: np.random.Generator
) -> Array:
    windows = np.array([component.window for component in model.components])
    shapes = (windows[:, 2:] - windows[:, :2])[rng.integers(len(windows), size=count)]
    extents = shapes * model.features.unit(model.first_level) * 2 ** rng.uniform(0, 1.5, (count, 1))
    corners = rng.uniform(size=(count, 2)) * (np.array(image.size) - extents)
    return np.hstack([corners, corners + extents])
