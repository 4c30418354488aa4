"""When to train, and how well the model does."""

import math
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from partwise.backbones.backbone import open_network
from partwise.data.dataset import Dataset
from partwise.data.split_names import TEST_SPLITS
from partwise.detection.detector import Detector
from partwise.errors import PartwiseError, warn
from partwise.labelling.labels import Labels
from partwise.labelling.store import Store
from partwise.labelling.worker import Worker
from partwise.loading import load

LEAST_BOXES = 3
_OUTGROWN = 1.3
"""The growth of the data after which the filters are trained anew, once a quick round is shown."""
_QUIET = 0.4
"""Seconds without an edit after which a round starts. Finishing an image starts one at once."""
_LEAST_FINISHED = 3
"""Images or rectangles. With fewer, figures out of fold would say little."""


@dataclass(frozen=True, eq=False)
class Model:
    detector: Detector
    classes: list[str]
    """As they were called when it was trained."""


class Learner:
    """A thread that keeps the model up to date with the labels, and saved."""

    def __init__(
        self,
        store: Store,
        images: Mapping[str, Path],
        blank: Dataset,
        backbone: str | None,
        output: Path,
        on_model: Callable[[Model], None],
    ) -> None:
        """`blank` has no samples, and says how they are to be read and grouped."""
        self._store, self._images, self._blank = store, images, blank
        self.backbone, self._output, self._on_model = backbone, output, on_model
        self.rounds, self.saved, self.notice, self.failure = 0, False, "", ""
        self._changed, self._closed = threading.Condition(), False
        self._edits, self._taken, self._learned, self._urgent = 1, 0, 0, True
        self._refining = False
        self._worker = Worker()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def state(self) -> str:
        if self._learned < self._edits:
            return "training"
        return "refining" if self._refining else "idle"

    def note_edit(self, urgent: bool) -> None:
        with self._changed:
            self._edits, self._urgent = self._edits + 1, self._urgent or urgent
            self._changed.notify_all()

    def finish(self) -> None:
        """Waits until the model has learned from every edit, and is saved."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    def close(self) -> None:
        """Gives up any round in hand."""
        with self._changed:
            self._closed, self._taken = True, self._edits
            self._changed.notify_all()
        self._worker.close()

    def _run(self) -> None:
        self._open_backbone()
        self._resume()
        while labels := self._next_labels():
            growth = self._train(labels, outgrown=math.inf)
            self._learned = self._taken
            if growth >= _OUTGROWN:
                self._train(self._take_labels(), outgrown=0)
                self._learned = self._taken
            self._refining = False

    def _open_backbone(self) -> None:
        if self.backbone == "mobilenet":
            try:
                open_network(self.backbone)
            except PartwiseError as error:
                self.backbone, self.notice = (
                    None,
                    f"using HOG, as mobilenet is not at hand: {error}",
                )
                warn(self.notice)

    def _resume(self) -> None:
        """The last model suggests until the first round has ended."""
        with suppress(PartwiseError):
            earlier, classes = (
                self._store.resumed and load(self._output),
                self._store.labels.classes,
            )
            if isinstance(earlier, Detector) and set(earlier.classes_) <= set(classes):
                self._on_model(Model(earlier, classes))

    def _next_labels(self) -> Labels | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._taken < self._edits)
            while not (self._urgent or self._closed) and self._changed.wait(_QUIET):
                pass
            return self._take_labels() if self._taken < self._edits else None

    def _take_labels(self) -> Labels:
        with self._changed:
            self._taken, self._urgent = self._edits, False
            return self._store.labels

    def _train(self, labels: Labels, outgrown: float) -> float:
        """Gives the growth of the data since the filters were trained."""
        samples = [
            labels.sample(name, self._images[name].absolute())
            for name, own in labels.images.items()
            # Test images stay unseen, so that `evaluate` stays honest.
            if name in self._images and (own.marks or own.finished) and own.split not in TEST_SPLITS
        ]
        objects = sum(int((~sample.ignored).sum()) for sample in samples)
        if objects < LEAST_BOXES:
            return 1
        try:
            data = replace(self._blank, samples=samples)
            trained = self._worker.train(data, self.backbone, outgrown)
            self._refining, self.failure = trained.growth >= _OUTGROWN, ""
            self._on_model(Model(trained.detector, labels.classes))
            self.rounds += 1
            trained.detector.save(self._output)
            self.saved = True
            self._record(trained.detector, data, objects)
        except PartwiseError as error:
            self.failure = str(error)
            return 1
        return trained.growth

    def _record(self, detector: Detector, data: Dataset, objects: int) -> None:
        finished = sum(1 if one.finished is None else len(one.finished) for one in data)
        scores = detector.validation_
        if scores and scores.classes and finished >= _LEAST_FINISHED:
            point = [objects, round(scores.ap50, 3), round(scores.ap, 3)]
            self._store.edit_settings(lambda own: {"curve": extended(own.curve, point)})


def extended(curve: list[list[float]], point: list[float]) -> list[list[float]]:
    """The newest point comes last. The others lie a few percent apart, which keeps them few."""
    earlier = [own for own in curve if own[0] < point[0]]
    crowded = len(earlier) > 1 and earlier[-1][0] < 1.05 * earlier[-2][0]
    return [*earlier[: len(earlier) - crowded], point]


def has_levelled_off(curve: list[list[Any]]) -> bool:
    """Whether twice the objects have gained next to nothing. Single rounds are too noisy."""
    objects, _, scores = np.reshape(curve, (-1, 3)).T
    now = objects.max(initial=0)
    recent, before = (scores[(objects <= n) & (objects > n / 1.3)] for n in (now, now / 2))
    return bool(now >= 100 and len(before) and recent.mean() - before.mean() < 0.01)
