"""Opening a backbone, by whatever the user gave, and opening it again for a model."""

import os
import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from partwise._util.arrays import Array
from partwise.backbones.named import NAMED, name_of_copy, open_named
from partwise.backbones.network import CHEAP, Network, Tokens, as_bytes
from partwise.errors import PartwiseError, needing_extra, shown
from partwise.models.embedding import Identity

_downloaded: dict[tuple[str, str | None], Network] = {}
_published = cache(open_named)


class CallableNetwork(Network):
    habits = CHEAP

    def __init__(self, function: Callable[[Array], Any]) -> None:
        self._function = function
        self._name = getattr(function, "__name__", type(function).__name__)
        self.identity = Identity(self._name, probe=self.probe())

    def __call__(self, pixels: Array) -> Tokens:
        cells = np.asarray(self._function(as_bytes(pixels)), np.float32)
        if cells.ndim != 3 or not cells.size or not np.isfinite(cells).all():
            raise PartwiseError(
                f"the backbone {self._name} gave an array of the shape {cells.shape}, "
                "but must give rows x columns x channels of finite numbers"
            )
        return Tokens.of(cells)


def open_network(source: Any, recorded: Identity | None = None) -> Network:
    """`recorded` is the network that a model was trained with, which this one is to be."""
    if not isinstance(source, str | os.PathLike):
        if callable(source):
            return CallableNetwork(source)
        raise PartwiseError(
            f"backbone is {shown(source)}, but must be mobilenet, dinov2, an .onnx file, "
            "a Hugging Face name, a folder or a callable"
        )
    name, path = os.fspath(source), Path(source)
    if path.suffix.lower() == ".onnx" and not path.is_dir():
        with needing_extra("onnx", f"the backbone {name}"):
            from partwise.backbones.runtime import FileNetwork
        return FileNetwork(path)
    if not any(path.glob("*.safetensors")):
        if name.lower() in NAMED:
            return _published(name.lower())
        if not (recorded and recorded.graph):
            return _from_hub(name, recorded.revision if recorded else None)
    if graph := recorded.graph if recorded else _graph_for(path):
        return open_named(graph, path)
    return _with_transformers(name, None)


def _graph_for(folder: Path) -> str | None:
    """Transformers has DINOv2 too, for those who have installed only that."""
    name = name_of_copy(folder)
    return None if name == "dinov2" and not find_spec("onnx") and find_spec("torch") else name


def _with_transformers(name: str, revision: str | None) -> Network:
    with needing_extra("backbone", f"the backbone {name}, unlike mobilenet and dinov2,"):
        from partwise.backbones.hub import HubNetwork
    return HubNetwork(name, revision)


def _from_hub(name: str, revision: str | None) -> Network:
    if (name, revision) not in _downloaded:
        network = _with_transformers(name, revision)
        _downloaded[name, revision] = _downloaded[name, network.identity.revision] = network
    return _downloaded[name, revision]


class Networks:
    """Those that a model needs. Each is opened and checked once, unless its source changes."""

    def __init__(self) -> None:
        self._open: dict[Identity, tuple[Any, Network]] = {}
        self._lock = threading.Lock()

    def keep(self, source: Any, network: Network) -> None:
        self._open[network.identity] = source, network

    def get(self, recorded: Identity, source: Any) -> Network:
        with self._lock:
            if recorded not in self._open or self._open[recorded][0] is not source:
                self._open[recorded] = source, _reopened(recorded, source)
            return self._open[recorded][1]


def _reopened(recorded: Identity, source: Any) -> Network:
    """The network that a model was trained with, from `source` or else by its name."""
    if source is None and recorded.source is None:
        raise PartwiseError(
            f"the model was trained with the callable {recorded.name} as its backbone; "
            "open it in Python, with pw.load(path, backbone=...)"
        )
    if recorded.graph not in (None, *NAMED):
        raise PartwiseError(f"the backbone {recorded.graph} is unknown here; upgrade Partwise")
    network = open_network(recorded.name if source is None else source, recorded)
    ours, theirs = np.array(recorded.probe), np.array(network.identity.probe)
    if (
        network.identity.checksum != recorded.checksum
        or (network.identity.mean, network.identity.deviation)
        != (recorded.mean, recorded.deviation)
        or ours.shape != theirs.shape
        or np.linalg.norm(ours - theirs) > 0.03 * np.linalg.norm(ours)
    ):
        raise PartwiseError(
            f"the backbone {network.identity.name} has other weights or preprocessing than the "
            "model was trained with; give the original with --backbone, or train again"
        )
    return network
