"""From an image to a backbone map, through a Hugging Face model or any callable."""

import math
import os
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise.backbones.tokens import Tokens
from partwise.errors import PartwiseError, needing_extra, shown
from partwise.images.pixels import ImageLike, to_picture
from partwise.models.embedding import Embedding, Identity

_LONGEST_ASPECT = 16


class Network(Protocol):
    identity: Identity
    stride: int

    def __call__(self, pixels: Array) -> Tokens: ...


_opened: dict[tuple[str, str | None], Network] = {}


class CallableNetwork:
    stride = 32

    def __init__(self, function: Callable[[Array], Any]) -> None:
        self._function = function
        self._name = getattr(function, "__name__", type(function).__name__)
        y, x = np.indices((224, 224))
        picture = np.dstack([x ^ y, x * y // 196, 9 * x + y]).astype(np.uint8)
        self.identity = Identity(self._name, probe=tuple(self(picture).summary.tolist()))

    def __call__(self, pixels: Array) -> Tokens:
        cells = np.asarray(self._function(pixels.copy()), np.float32)
        if cells.ndim != 3 or not cells.size or not np.isfinite(cells).all():
            raise PartwiseError(
                f"the backbone {self._name} gave an array of the shape {cells.shape}, "
                "but must give rows x columns x channels of finite numbers"
            )
        return Tokens.of(cells)


def open_network(source: Any, revision: str | None = None) -> Network:
    if isinstance(source, str | os.PathLike):
        return _hub_network(os.fspath(source), revision)
    if not callable(source):
        raise PartwiseError(
            f"backbone is {shown(source)}, but must be a Hugging Face name, a folder or a callable"
        )
    return CallableNetwork(source)


def _hub_network(name: str, revision: str | None) -> Network:
    with needing_extra("backbone", f"the backbone {name}"):
        from partwise.backbones.hub import HubNetwork
    if (name, revision) not in _opened:
        network = HubNetwork(name, revision)
        _opened[name, revision] = _opened[name, network.identity.revision] = network
    return _opened[name, revision]


class Networks:
    """Those that a model needs. Each is opened and checked once, unless its source changes."""

    def __init__(self) -> None:
        self._open: dict[Identity, tuple[Any, Network]] = {}

    def get(self, recorded: Identity, source: Any) -> Network:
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
    network = open_network(recorded.name if source is None else source, recorded.revision)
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


def tokens_of(network: Network, image: ImageLike, side: int, square: bool = False) -> Tokens:
    from PIL.Image import Resampling

    picture = to_picture(image)
    aspect = np.clip(picture.width / picture.height, 1 / _LONGEST_ASPECT, _LONGEST_ASPECT)
    stretch = 1 if square else math.sqrt(aspect)
    width, height = (
        max(1, round(length / network.stride)) * network.stride
        for length in (side * stretch, side / stretch)
    )
    return network(np.asarray(picture.resize((width, height), Resampling.BICUBIC, reducing_gap=3)))


def backbone_map(tokens: Tokens, embedding: Embedding) -> Array:
    """The tokens, reduced to rows x columns x a few channels in 0..127."""
    *grid, channels = tokens.cells.shape
    if channels != len(embedding.centre):
        raise PartwiseError(f"the backbone gave {channels} channels, not {len(embedding.centre)}")
    values = _core.dot_products(
        tokens.cells.reshape(-1, channels) - embedding.centre, embedding.basis
    )
    return np.clip(np.rint(values + 64), 0, 127).astype(np.uint8).reshape(*grid, -1)
