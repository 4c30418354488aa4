"""What the page may ask. It names images by their numbers, and never by paths."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from flask import Blueprint, Flask, Response, abort, request, send_from_directory
from werkzeug.exceptions import HTTPException

from partwise._util.arrays import Array
from partwise._util.files import has_content
from partwise.data.boxes import sides, window_around
from partwise.data.sample import Sample
from partwise.errors import PartwiseError
from partwise.images.decoding import as_huge, read_header
from partwise.labelling.guards import Guard
from partwise.labelling.learner import LEAST_BOXES, Learner, has_levelled_off
from partwise.labelling.marks import ImageLabels
from partwise.labelling.pictures import BURNT_OUT, Pictures
from partwise.labelling.store import NotSavedError, Store
from partwise.labelling.suggestions import Suggester

_PAGE = Path(__file__).with_name("page")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
"""A system's own table may be wrong, and a browser refuses a module of another type."""
_TILE, _THUMBNAIL = 1024, 160
_DEEP_CONTRAST = 2

Json = dict[str, Any]


@dataclass(eq=False)
class Service:
    images: dict[str, Path]
    store: Store
    learner: Learner
    suggester: Suggester
    pictures: Pictures
    leaving: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self._names = list(self.images)
        self._numbers = {name: number for number, name in enumerate(self._names)}
        self._edits = Counter[str]()
        self._summary: tuple[object, Json] = None, {}

    def status(self, number: int | None = None) -> Json:
        """A page asks several times a second."""
        learner, labels = self.learner, self.store.labels
        if self._summary[0] is not labels:
            finished = [self._numbers.get(n) for n, own in labels.images.items() if own.finished]
            self._summary = (
                labels,
                {
                    "classes": labels.classes,
                    "counts": labels.counts(),
                    "dot_size": labels.dot_size,
                    "curve": labels.curve,
                    "levelled_off": has_levelled_off(labels.curve),
                    "finished": len(finished) - finished.count(None),
                },
            )
        if number is not None and "box" in request.args:
            self.suggester.look_at(self._name(number), _box_in_query().reshape(2, 2).mean(axis=0))
        own = {} if number is None else self._stamp(self._name(number))
        return (
            self._summary[1]
            | own
            | {
                "images": len(self._names),
                "least_boxes": LEAST_BOXES,
                "state": learner.state,
                "rounds": learner.rounds,
                "choosing": self.suggester.is_choosing,
                "backbone": learner.backbone,
                "notice": learner.failure or learner.notice,
            }
        )

    def _stamp(self, name: str) -> Json:
        self.suggester.watch(name)
        return {
            "searching": self.suggester.is_searching(name),
            "suggested": self.suggester.search_number(name) > 0,
            "stamp": f"{self._edits[name]}-{self.suggester.search_number(name)}",
        }

    def listing(self) -> Json:
        labelled = self.store.labels.images
        finished = [name in labelled and labelled[name].finished for name in self._names]
        return {"names": self._names, "finished": finished}

    def image(self, number: int) -> Json:
        name = self._name(number)
        stamp, header = self._stamp(name), read_header(self.images[name])
        own = self.store.labels.images.get(name) or ImageLabels(header.upright_size)
        return stamp | {
            "number": number,
            "name": name,
            "size": header.upright_size,
            "tile": _TILE,
            "huge": as_huge(self.images[name]) is not None,
            "contrast": _DEEP_CONTRAST if header.deep else 0,
            "contrasts": len(BURNT_OUT),
            "finished": own.finished,
            "marks": {key: mark._asdict() for key, mark in own.marks.items()},
            "suggestions": self.suggester.suggestions(name, own),
            "failure": self.suggester.failures.get(name),
        }

    def edit_image(self, number: int) -> Json:
        name = self._name(number)
        with _edit() as edit:
            self.store.edit_image(name, read_header(self.images[name]).upright_size, edit)
        self._edits[name] += 1
        self.learner.note_edit(urgent=bool(edit.get("finished")))
        return self.image(number)

    def edit_settings(self) -> Json:
        with _edit() as edit:
            self.store.edit_settings(lambda labels: labels.settings_after(edit))
        self.learner.note_edit(urgent=False)
        return self.status()

    def next_image(self, number: int | None = None) -> Json:
        name = self.suggester.next_after(None if number is None else self._name(number))
        return {"number": None if name is None else self._numbers[name]}

    def supports(self, number: int) -> list[Json]:
        pairs = self.suggester.supports(self._name(number), _box_in_query())
        return [{"number": self._numbers[n], "name": n, "box": box.tolist()} for n, box in pairs]

    def tile(self, number: int, contrast: int, level: int, x: int, y: int) -> Response:
        """A level has half the resolution of the one before."""
        corners = np.array([x, y, x + 1, y + 1], float) * (_TILE << level)
        return self._picture(number, corners, 1 << level, contrast)

    def thumbnail(self, number: int, contrast: int) -> Response:
        """Of the box in the query, with its surroundings."""
        size = read_header(self.images[self._name(number)]).upright_size
        box = _box_in_query()
        window = window_around(box, 1.2 * sides(box[None]).max(), 1, size)
        return self._picture(
            number, window, max(sides(window[None]).max() / _THUMBNAIL, 1), contrast
        )

    def leave(self) -> Json:
        """Names the file that holds the labels, if there are any."""
        self.leaving.set()
        return {"file": self.store.path.name if has_content(self.store.path) else None}

    def _picture(self, number: int, box: Array, reduction: float, contrast: int) -> Response:
        content = self.pictures.piece(self.images[self._name(number)], box, reduction, contrast)
        return Response(content, mimetype="image/jpeg")

    def _name(self, number: int) -> str:
        return self._names[number] if number < len(self._names) else abort(404)


@contextmanager
def _edit() -> Iterator[Json]:
    try:
        yield request.get_json()
    except (TypeError, AttributeError) as error:
        raise PartwiseError(f"the edit is not understood ({error})") from None


def _box_in_query() -> Array:
    return Sample.of("", [request.args.get("box", "").split(",")]).boxes[0]


def _page(name: str = "index.html") -> Response:
    return send_from_directory(_PAGE, name, mimetype=_TYPES.get(Path(name).suffix))


def create_app(service: Service, guard: Guard, port: int) -> Flask:
    app, routes = Flask(__name__, static_folder=None), Blueprint("page", __name__)
    image = "/images/<int:number>"
    picture = f"{image}/contrast/<int(max={len(BURNT_OUT) - 1}):contrast>"
    tile = "<int(max=16):level>/<int(max=9999):x>/<int(max=9999):y>"
    views: list[tuple[str, str, Any]] = [
        ("GET", "/", _page),
        ("GET", "/<name>", _page),
        ("GET", "/status", service.status),
        ("GET", "/images", service.listing),
        ("GET", image, service.image),
        ("GET", f"{image}/status", service.status),
        ("GET", f"{image}/supports", service.supports),
        ("GET", f"{picture}/{tile}", service.tile),
        ("GET", f"{picture}/thumbnail", service.thumbnail),
        ("POST", image, service.edit_image),
        ("POST", "/settings", service.edit_settings),
        ("POST", "/next", service.next_image),
        ("POST", f"{image}/next", service.next_image),
        ("POST", "/leave", service.leave),
    ]
    for method, rule, view in views:
        routes.add_url_rule(rule, f"{method} {rule}", view, methods=[method])
    app.register_blueprint(routes, url_prefix=f"/{guard.token}")
    guard.protect(app, port)
    app.register_error_handler(HTTPException, lambda e: ({"error": e.description}, e.code))
    app.register_error_handler(PartwiseError, lambda e: ({"error": str(e)}, 422))
    app.register_error_handler(NotSavedError, lambda e: ({"error": str(e)}, 507))
    return app
