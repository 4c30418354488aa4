"""Searching the images that the user is at or will come to, and choosing the next one."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise.data.boxes import around_dots, window_around
from partwise.detection.detections import Detections
from partwise.detection.explanation import Explanation
from partwise.errors import PartwiseError
from partwise.images.decoding import as_huge
from partwise.images.windows import Window
from partwise.labelling.learner import Model
from partwise.labelling.marks import OBJECTS, ImageLabels
from partwise.labelling.store import Store

LEAST_SCORE = 0.15
"""Of what the page gets. It shows those above a half, unless the user asks for more."""
_CANDIDATES, _SENT_BACK = 16, 3
"""The next image is chosen among so many. The easiest then make room for others."""
_KEPT = 24
_SAME_OBJECT = 0.35
_VIEW = 2048
"""Of a huge image, a square of this side is searched, around where the user is looking."""
_SUPPORTS, _WINDOWS = 6, 60
"""Many support vectors are windows on one box, or on its copies."""


@dataclass(frozen=True, eq=False)
class _Search:
    number: int
    model: Model
    found: Detections
    explanations: list[Explanation]
    view: tuple[int, ...] | None

    @property
    def doubt(self) -> float:
        """1 if the model finds nothing, or only what it scores at a half."""
        scores = self.found.scores
        return float((4 * scores * (1 - scores)).mean()) if len(scores) else 1.0


class Suggester:
    """A thread that searches with the newest model. Until it has, an older search stands."""

    def __init__(self, store: Store, images: dict[str, Path]) -> None:
        self._store, self._images = store, images
        # Neighbours in a folder are alike, so the candidates come in a random order.
        self._order: list[str] = (
            np.random.default_rng(0).permutation(np.array([*images], object)).tolist()
        )
        self._model: Model | None = None
        self._searches: dict[str, _Search] = {}
        self._watched: list[str] = []
        self._passed: set[str] = set()
        self._views: dict[str, tuple[int, ...]] = {}
        self._count, self._closed, self._changed = 0, False, threading.Condition()
        self.failures: dict[str, str] = {}
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def use(self, model: Model) -> None:
        with self._changed:
            self._model = model
            self._changed.notify_all()

    def watch(self, name: str) -> None:
        """A page shows this image."""
        with self._changed:
            if name not in self._watched:
                self._watched = [name, *self._watched[:1]]
                self._changed.notify_all()

    def look_at(self, name: str, point: Array) -> None:
        """The middle of a page's view of a huge image."""
        view = tuple((np.rint(point / (_VIEW / 4)) * (_VIEW // 4)).astype(int).tolist())
        with self._changed:
            self._views[name] = view
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    def is_searching(self, name: str) -> bool:
        own, search = self._store.labels.images.get(name), self._searches.get(name)
        done = (own and own.finished) or name in self.failures
        if done or search is None:
            return not done and self._model is not None
        return search.model is not self._model or search.view != self._views.get(name)

    @property
    def is_choosing(self) -> bool:
        with self._changed:
            return self._wanted() is not None

    def search_number(self, name: str) -> int:
        """It changes whenever the image has been searched again."""
        return search.number if (search := self._searches.get(name)) else 0

    def next_after(self, name: str | None) -> str | None:
        """The one that the model is least sure of.

        Images that were left unfinished come again once all others have had their turn.
        """
        with self._changed:
            if name is not None:
                self._passed.add(name)
            if next(self._upcoming(), None) is None:
                self._passed = {name} if name else set()
            candidates = list(islice(self._upcoming(), _CANDIDATES))
            doubts = {n: own.doubt for n in candidates if (own := self._searches.get(n))}
            ranked = sorted(doubts, key=doubts.__getitem__, reverse=True)
            easiest = set(ranked[_CANDIDATES - _SENT_BACK :])
            self._order.sort(key=easiest.__contains__)
            self._changed.notify_all()
            return next(iter(ranked or candidates), None)

    def _upcoming(self) -> Iterator[str]:
        labelled = self._store.labels.images
        for name in self._order:
            if name not in self._passed and not (name in labelled and labelled[name].finished):
                yield name

    def _wanted(self) -> str | None:
        names = [*self._watched[:1], *islice(self._upcoming(), _CANDIDATES), *self._watched[1:]]
        return next(filter(self.is_searching, names), None)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._wanted())
                name, model = self._wanted(), self._model
            if self._closed:
                return
            if name is not None and model is not None:
                self._search(name, model)

    def _search(self, name: str, model: Model) -> None:
        path, view = self._images[name], self._views.get(name)
        try:
            window = (whole := as_huge(path)) and _around(whole, view)
            found, why = model.detector.detect_and_explain(window or path, threshold=LEAST_SCORE)
        except (PartwiseError, MemoryError) as error:
            self.failures[name] = str(error) or "out of memory"
            return
        self._count += 1
        others = [pair for pair in self._searches.items() if pair[0] != name][-_KEPT:]
        found = found.moved(window.in_file) if window else found
        self._searches = dict([*others, (name, _Search(self._count, model, found, why, view))])

    def suggestions(self, name: str, own: ImageLabels) -> list[dict[str, Any]]:
        """Those that the user has not spoken for. They are never stored."""
        if own.finished or not (search := self._searches.get(name)):
            return []
        labels, boxes = self._store.labels, search.found.boxes
        marked, finished = around_dots(own.boxes(*OBJECTS), labels.dot_size), own.boxes("finished")
        taken = _core.nearest(boxes, marked)[0] > _SAME_OBJECT
        taken |= _core.nearest(boxes, own.boxes("rejected"))[0] > 0.5
        taken |= _core.nearest(boxes, finished, np.ones(len(finished), bool))[0] > 0.5
        return [
            {
                "id": f"{search.number}-{i}",
                "box": boxes[i].round(2).tolist(),
                "label": search.model.classes.index(search.found.labels[i]),
                "score": round(float(search.found.scores[i]), 3),
            }
            for i in np.flatnonzero(~taken).tolist()
        ]

    def supports(self, name: str, box: Array) -> list[tuple[str, Array]]:
        """The user's own boxes that add most to a suggestion's margin, with their images.

        It is known by its `box`, since a newer search may have replaced it.
        """
        search, labels = self._searches.get(name), self._store.labels
        if not search:
            return []
        (overlap,), (index,) = _core.nearest(box[None], search.found.boxes)
        if overlap < 0.5:
            return []
        # A model knows its images only by their files' names.
        namesakes, found = defaultdict(list), dict[object, tuple[str, Array]]()
        for image in labels.images.keys() & self._images.keys():
            namesakes[self._images[image].name].append(image)
        boxes_in = cache(lambda image: labels.sample(image, self._images[image]).boxes)
        for support in search.explanations[index].strongest(_WINDOWS):
            for image in namesakes[support.image]:
                (overlap,), (nearest,) = _core.nearest(support.box[None], boxes_in(image))
                if overlap >= 0.5:
                    found[image, nearest] = image, boxes_in(image)[nearest]
        return list(found.values())[:_SUPPORTS]


def _around(whole: Window, view: tuple[int, ...] | None) -> Window:
    middle = np.divide(whole.size, 2) if view is None else np.array(view)
    return whole.part(window_around(np.tile(middle, 2), _VIEW, 1, whole.size))
