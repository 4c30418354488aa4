"""Starting and ending a run of the labelling page."""

import logging
import os
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partwise._util.files import PathLike, as_path, has_content, real_path, require_writable
from partwise._util.system import ending_signals
from partwise.backbones.backbone import open_network
from partwise.data.dataset import Dataset
from partwise.data.formats.coco import OWN_LABELS
from partwise.errors import PartwiseError, needing_extra, require_whole, warn
from partwise.images.pixels import ReadOptions
from partwise.labelling.inputs import Inputs
from partwise.labelling.pictures import Pictures
from partwise.models.archive import require_new_model_path

if TYPE_CHECKING:
    from partwise.labelling.server import Service


@dataclass(frozen=True)
class Outcome:
    """The files that `label` left. Each is None if there was too little to put in it."""

    labels: Path | None
    model: Path | None


def label(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    backbone: PathLike | None = "mobilenet",
    port: int = 0,
    browser: bool = True,
    **reading: Any,
) -> Outcome:
    """Serve a page for labelling, and print its address. It returns when the user leaves.

    inputs : images, videos, folders of them, or annotation files to start from.
    output : the model's file; by default that of `labels`, with the suffix .partwise.
    labels : the COCO file to write or go on with; by default partwise-labels.json, in the first
        input's folder.
    backbone : a name or a path, as for `Detector`; None or "hog" for none.
    port : by default, any that is free.
    browser : whether to open the page.

    Other options are those of `load_dataset`.
    """
    with needing_extra("label", "labelling"):
        from partwise.labelling.learner import Learner
        from partwise.labelling.server import Service
        from partwise.labelling.store import Store
        from partwise.labelling.suggestions import Suggester
    several = isinstance(inputs, Sequence) and not isinstance(inputs, str) and len(inputs) > 0
    paths = [as_path("inputs", one) for one in (inputs if several else [inputs])]  # type: ignore[union-attr]
    folder = paths[0] if paths[0].is_dir() else paths[0].parent
    file = folder / OWN_LABELS if labels is None else as_path("labels", labels)
    model = file.with_suffix(".partwise") if output is None else as_path("output", output)
    plane, given = (
        ReadOptions(reading.get("channel"), reading.get("page")),
        Inputs(paths, file, reading),
    )
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(port))
        network, images = _checked_backbone(backbone), given.images()
        _require_outputs(file, model)
        store = stack.enter_context(Store(file, given.labels))
        blank = Dataset([], "the labels", reading=plane, group=reading.get("group"))
        suggester = stack.enter_context(closing(Suggester(store, images)))
        learner = Learner(store, images, blank, network, model, suggester.use)
        stack.callback(learner.close)
        _serve(Service(images, store, learner, suggester, Pictures(plane)), listener, browser)
        store.write()
        if learner.state != "idle":
            print("waiting for the last model; the labels are saved already", file=sys.stderr)
        learner.finish()
    if learner.failure:
        warn(f"the model is not up to date: {learner.failure}")
    return Outcome(file if has_content(file) else None, model if learner.saved else None)


def _require_outputs(labels: Path, model: Path) -> None:
    try:
        require_writable(labels)
    except PartwiseError as error:
        raise PartwiseError(f"{error}; name another file with --labels") from None
    if real_path(model) == real_path(labels):
        raise PartwiseError(f"{model}: is to hold the labels; give the model another name")
    require_new_model_path(model, [])


def _checked_backbone(backbone: PathLike | None) -> str | None:
    """The learner opens mobilenet itself, since it can do without."""
    name = "hog" if backbone is None else os.fspath(as_path("backbone", backbone))
    if name.lower() in ("hog", "mobilenet"):
        return None if name.lower() == "hog" else name.lower()
    open_network(name)
    return name


def _listen(port: int) -> socket.socket:
    require_whole("port", port, 0, 65535)
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise PartwiseError(f"port {port} cannot be used ({cause}); leave --port out") from None


def _serve(service: "Service", listener: socket.socket, browser: bool) -> None:
    from waitress import wasyncore
    from waitress.server import create_server

    from partwise.labelling.guards import Guard
    from partwise.labelling.server import create_app

    guard, port, channels = Guard(), listener.getsockname()[1], dict[int, Any]()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # Tiles come in bursts.
    # Buffers stay in memory, so that a full disk can still be reported.
    room = dict.fromkeys(("max_request_body_size", "inbuf_overflow", "outbuf_overflow"), 32 << 20)
    app = create_app(service, guard, port)
    server: Any = create_server(app, channels, sockets=[listener], threads=8, **room)  # type: ignore[arg-type]
    with _interrupted_by_termination(), suppress(KeyboardInterrupt):
        print(f"http://127.0.0.1:{port}/{guard.token}/", flush=True)
        if browser:  # One in the terminal would not return.
            address = f"http://127.0.0.1:{port}/{guard.ticket}"
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        while not service.leaving.is_set():
            wasyncore.loop(0.1, True, channels, 1)
    server.task_dispatcher.shutdown()
    wasyncore.loop(0, True, channels, 1)
    wasyncore.close_all(channels)


@contextmanager
def _interrupted_by_termination() -> Iterator[None]:
    """A closed terminal, or `kill`, ends the run as Ctrl-C does."""
    before = {}
    if threading.current_thread() is threading.main_thread():
        before = {one: signal.signal(one, signal.default_int_handler) for one in ending_signals()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
