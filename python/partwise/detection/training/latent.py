"""The linear stage: a latent SVM over roots and parts, with hard-negative mining."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise._util.progress import step
from partwise._util.threads import map_in_order
from partwise.data.boxes import areas
from partwise.detection.training.examples import Examples, TrainingImage, balanced_objects
from partwise.detection.training.options import KernelStageOptions, TrainingOptions
from partwise.detection.training.screens import with_screens
from partwise.detection.training.thresholds import choose_thresholds
from partwise.errors import PartwiseError
from partwise.learning.reduction import principal_axes
from partwise.learning.svm import FOLDS
from partwise.models.pruning import partial_margins, pruned_at
from partwise.models.types import Component, StarModel, mirror_cells
from partwise.parts.initialisation import add_parts
from partwise.parts.windows import Fit, Windows, fit_component


class LatentTrainer:
    """Holds one of each pair of mirror images, and the windows that it was last fitted to.

    Once there are parts, each component is followed by one without: its rigid filter.
    """

    def __init__(
        self,
        examples: Examples,
        blank: StarModel,
        mirror: bool,
        options: TrainingOptions,
        rng: np.random.Generator,
    ) -> None:
        self._examples, self._blank, self._rng = examples, blank, rng
        self._options, self._parts = options.latent, options.parts
        self._faces, self._kinds, self._hog = 2 if mirror else 1, 1, blank.features.hog
        self._components = list(blank.components)
        self._windows: list[Windows] = []
        sources = list({image: 0 for image, _ in balanced_objects(examples.images, blank, rng)})
        counts = np.cumsum([len(image.truth.objects) for image in sources])
        self._sources = sources[: np.searchsorted(counts, options.latent.most_positives) + 1]
        self._to_mine = [examples.images[i] for i in rng.permutation(len(examples.images))]

    @step(0.45)
    def train(self) -> None:
        self._start()
        self._rounds("roots", self._options.root_rounds)
        with_parts = add_parts(
            self._components, self._blank.features, self._options.parts, self._parts
        )
        self._components = [
            c for pair in zip(with_parts, self._components, strict=True) for c in pair
        ]
        self._windows = [w for own in self._windows for w in (own[np.zeros(0, int)], own)]
        self._kinds = 2
        self._rounds("parts", self._options.part_rounds)
        self._examples.release(objects_only=True)

    def _rounds(self, activity: str, rounds: Sequence[Sequence[int]]) -> None:
        mined = sum(map(sum, self._options.root_rounds + self._options.part_rounds))
        for batches in rounds:
            self._relabel(activity)
            for count in batches:
                with step(0.55 * count / mined):
                    self._mine(activity, count)
                    self._fit()

    @step(0.06)
    def finish(self, options: KernelStageOptions) -> tuple[StarModel, list[StarModel]]:
        """The model, and those whose filters are fitted again without each fold.

        Each component's bias is moved, so that one minimum margin lets through its quota.
        """
        by_fold = list(map_in_order(self._without, range(FOLDS)))
        positives = np.array([windows.positive.sum() for windows in self._windows])
        thresholds = choose_thresholds(
            self._examples, list(map(self._model, by_fold)), positives, options
        )
        shifts = (self._blank.min_margin - thresholds).tolist()

        def tuned(components: list[Component]) -> StarModel:
            shifted = (replace(c, bias=c.bias + s) for c, s in zip(components, shifts, strict=True))
            return self._model(
                [self._pruned(c, i, self._blank.min_margin) for i, c in enumerate(shifted)]
            )

        return tuned(self._components), list(map(tuned, by_fold))

    def _without(self, fold: int) -> list[Component]:
        """Each needs cutoffs of its own, since two fits share a margin out differently."""
        components = list(self._components)
        for index, windows in enumerate(self._windows):
            if (windows.positive & (used := windows.folds != fold)).any():
                fitted = self._fit_one(components[index], windows, used).component
                components[index] = self._pruned(fitted, index, self._parts.hard_margin)
        return components

    def _model(self, components: list[Component]) -> StarModel:
        basis = None
        if self._kinds == 2:
            basis, components = with_screens(
                components, self._windows[1::2], self._faces == 2, self._hog, self._options
            )
        faces = tuple(
            one for c in components for one in (c, c.mirror_image(self._hog))[: self._faces]
        )
        return replace(self._blank, components=faces, screen_basis=basis)

    def _fit_one(self, component: Component, windows: Windows, used: Array | bool = True) -> Fit:
        """A rare shape's few objects count for more, or its margins could not rival the others'."""
        if not windows.positive.any():  # All its objects are too small for parts.
            return Fit(
                replace(component, bias=-100.0),
                np.full(len(windows), -100, np.float32),
                windows.multipliers,
            )
        boost = np.clip(self._options.enough_positives / max(windows.positive.sum(), 1), 1, 3)
        return fit_component(
            component, windows, self._parts, np.where(windows.positive, boost, 1) * used
        )

    @step(0.15)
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
        windows = _joined(
            list(self._examples.map(gather, self._sources, "first roots", objects_only=True))
        )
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
        mirrored = mirror_cells(cells, self._hog)
        lopsided = (cells.astype(np.float32) - mirrored).reshape(len(windows), -1)
        own = lopsided[windows.positive]
        axis = principal_axes(np.concatenate([own, -own]), 1, self._rng)[0]
        flip = (lopsided @ axis < 0) & windows.positive
        return replace(
            windows,
            cells=np.where(flip[:, None], mirrored.reshape(len(windows), -1), windows.cells),
        )

    @step(0.06)
    def _relabel(self, activity: str) -> None:
        """Gives each object the component, the side and the placement that suit it best."""
        search = _core.StarSearch(self._model(self._components))

        def place(image: TrainingImage, pyramid: _core.Pyramid) -> list[Windows]:
            return self._positives(
                search, image, pyramid, self._faces, self._options.overlap_reward
            )

        self._windows = [windows[~windows.positive] for windows in self._windows]
        self._keep_used(
            _joined(
                [
                    *self._examples.map(place, self._sources, activity, objects_only=True),
                    self._windows,
                ]
            )
        )

    def _mine(self, activity: str, batch: int) -> None:
        """Adds the hard negatives of the next few images."""
        search = _core.StarSearch(self._model(self._components))
        batch = self._examples.affordable(self._to_mine, batch)
        images = self._to_mine[:batch]
        self._to_mine = self._to_mine[batch:] + images
        quota = math.ceil(self._options.new_negatives / len(images))

        def mine(image: TrainingImage, pyramid: _core.Pyramid) -> list[Windows]:
            most = 10 * quota + 100 * len(image.truth)
            found = search.search(pyramid, self._parts.hard_margin, pre_nms_iou=0.5, most=most)
            hard = np.flatnonzero(self._is_background(image, found.boxes))
            groups = self._by_component(found, hard, self._faces, quota)
            return [_windows(own, pyramid, image, False) for own in groups]

        mined = _joined(list(self._examples.map(mine, images, activity)))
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
        objects, count = image.truth.objects, len(self._components) // self._kinds
        found = search.match(pyramid, objects, self._options.match_iou, reward)
        worth = (found.margins + reward * image.nearest_objects(found.boxes)[0]).reshape(
            len(objects), count * faces
        )
        best = np.arange(len(objects)) * count * faces + worth.argmax(axis=1)
        groups = self._by_component(found, best[np.isfinite(found.margins[best])], faces)
        windows = [_windows(own, pyramid, image, True) for own in groups]
        for i in range(1, len(windows), 2) if self._kinds == 2 else ():
            # A large object's root shows how it would look if it were small.
            large, size = windows[i - 1], self._components[i].root.size
            roots = replace(
                large, cells=large.cells[:, :size], displacements=large.displacements[:, :0]
            )
            windows[i] = Windows.join([windows[i], roots])
        return windows

    def _by_component(
        self, found: _core.Candidates, chosen: Array, faces: int, most: int | None = None
    ) -> list[_core.Candidates]:
        """Each of the search's components is one of `faces` mirror images of ours."""
        owners = found.components[chosen] // faces * self._kinds + found.rigid[chosen]
        return [found.take(chosen[owners == i][:most]) for i in range(len(self._components))]

    def _keep_used(self, windows: list[Windows]) -> None:
        """Drops the components that no object chose."""
        kinds = self._kinds
        used = [
            i for i in range(len(windows)) if windows[i // kinds * kinds + kinds - 1].positive.any()
        ]
        if not used:
            raise PartwiseError(
                f"no window fits any box of {self._examples.title}: they are too thin or small "
                "for their images or for --min-size; draw them larger, or leave the class out with "
                "--classes"
            )
        self._components = [self._components[i] for i in used]
        self._windows = [windows[i] for i in used]

    def _fit(self) -> None:
        _core.release_freed_memory()
        pairs = zip(self._components, self._windows, strict=True)
        fits = list(map_in_order(lambda pair: self._fit_one(*pair), pairs))
        for index, fit in enumerate(fits):
            windows = replace(self._windows[index], multipliers=fit.multipliers)
            hardness = np.where(windows.positive, np.inf, fit.margins)
            kept = windows.positive.sum() + self._options.kept_negatives
            hardest = np.argsort(-hardness, kind="stable")[:kept]
            self._windows[index] = windows[hardest]
            self._components[index] = self._pruned(fit.component, index, self._parts.hard_margin)

    def _pruned(self, component: Component, index: int, margin: float) -> Component:
        windows = self._windows[index]
        if not component.parts or len(windows) < 20:
            return component
        some = windows[np.arange(0, len(windows), 1 + len(windows) // 400)]
        partial = partial_margins(component, some.cells, some.displacements)
        return pruned_at(component, partial, margin, self._options.cutoff_deviations)

    def _is_background(self, image: TrainingImage, boxes: Array) -> Array:
        apart = image.nearest_objects(boxes)[0] < self._options.background_iou
        return apart & ~image.is_doubtful(boxes)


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
    sizes = np.sqrt(areas(image.truth.objects).min() / shapes.prod(axis=1, keepdims=True))
    extents = shapes * sizes * 2 ** rng.uniform(-0.6, 0.9, (count, 1))
    corners = rng.uniform(size=(count, 2)) * (np.array(image.size) - extents)
    return np.hstack([corners, corners + extents])
