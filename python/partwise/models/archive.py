"""The .partwise file: nested dataclasses as safetensors.

Arrays are its tensors. All else is JSON under the metadata key "partwise", beside the format
version and a SHA-256 checksum. Nothing in a file decides which code runs: the reader is told the
type to expect, and builds only that.
"""

import dataclasses
import hashlib
import json
import math
import types
import typing
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from partwise._util.arrays import Array
from partwise._util.files import PathLike, has_content, real_path, replacing, require_writable
from partwise.errors import PartwiseError, first_line, shown
from partwise.models.migration import migrated

FORMAT_VERSION = 3
_PLAIN_TYPES = {int: (int, bool), float: (float, int, bool), bool: (bool, int), str: (str,)}
_DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    RuntimeError,
    ArithmeticError,
    SafetensorError,
    zlib.error,
)


def write_archive(path: PathLike, kind: str, record: object) -> None:
    tensors: dict[str, Array] = {}
    header = {"format": FORMAT_VERSION, "kind": kind, "model": _encode(record, "model", tensors)}
    header["checksum"] = _checksum(header, tensors)
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"partwise": json.dumps(header, allow_nan=False)}))


def is_archive(path: Path) -> bool:
    """Whether it starts as safetensors do: with the length of a JSON object, and then that."""
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Whatever goes wrong while a model is built from a file is that file's fault."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, PartwiseError) and str(error).startswith(str(path)):
            raise
        raise PartwiseError(
            f"{path}: is damaged, or is no Partwise model ({first_line(error)}); "
            "copy or train it again"
        ) from None


class Archive:
    """A file's content, checked but not yet interpreted. Use it within `reporting_damage`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["partwise"])
            if header["format"] > FORMAT_VERSION:
                raise PartwiseError(
                    f"{path}: has format {header['format']}, but this release reads up to "
                    f"{FORMAT_VERSION}; upgrade Partwise"
                )
            self._tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.pop("checksum") != _checksum(header, self._tensors):
            raise ValueError("its checksum does not match")
        self.kind: str = header["kind"]
        self._model = header["model"]
        if header["format"] < FORMAT_VERSION:
            self._model = migrated(self._model, self._tensors)

    def read[Record](self, expected: type[Record], key: str | None = None) -> Record:
        return _decode(self._model if key is None else self._model[key], expected, self._tensors)


def _checksum(header: dict[str, Any], tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def _encode(value: Any, name: str, tensors: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        tensors[name] = np.ascontiguousarray(value)
        return name
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _encode(item, f"{name}.{key}", tensors) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_encode(item, f"{name}.{i}", tensors) for i, item in enumerate(value)]
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _decode(value: Any, expected: Any, tensors: dict[str, Array]) -> Any:
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _decode(value, arguments[0], tensors)
    if origin is np.ndarray:
        if tensors[value].dtype.kind == "f" and not np.isfinite(tensors[value]).all():
            raise ValueError(f"{value} holds NaN or infinity")
        return tensors[value]
    if origin is tuple:
        if not isinstance(value, list):
            raise ValueError(f"{shown(value)} is no list")
        kinds = [arguments[0]] * len(value) if arguments[-1] is ... else arguments
        return tuple(_decode(*pair, tensors) for pair in zip(value, kinds, strict=True))
    if isinstance(expected, type) and dataclasses.is_dataclass(expected):
        fields = {field.name: field.type for field in dataclasses.fields(expected)}
        return expected(**{key: _decode(item, fields[key], tensors) for key, item in value.items()})
    if expected not in _PLAIN_TYPES:
        return value
    if (type(value) not in _PLAIN_TYPES[expected] or value != value) and not (
        expected is float and value in ("inf", "-inf")
    ):
        raise ValueError(f"{shown(value)} is no {expected.__name__}")
    return expected(value)


def require_new_model_path(path: Path, inputs: Sequence[str]) -> None:
    """A model may replace a model, but no other file: that could be the user's labels."""
    if has_content(path) and path.suffix != ".partwise" and not is_archive(path):
        raise PartwiseError(f"{path}: exists and is no model, so it is kept; give another name")
    if real_path(path) in map(real_path, inputs):
        raise PartwiseError(f"{path}: is an input and would be overwritten; give another name")
    require_writable(path)
