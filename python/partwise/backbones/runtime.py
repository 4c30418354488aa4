"""Networks that run in ONNX Runtime: our own graphs, and users' files."""

import json
import os
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise.backbones.network import CHEAP, Habits, Network, Tokens, as_bytes
from partwise.backbones.weights import checksum
from partwise.errors import PartwiseError, first_line
from partwise.models.embedding import IMAGENET_DEVIATION, IMAGENET_MEAN, Identity

# Or it would report its use to its makers. It reads this when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


class _Sessions:
    """A session's number of threads is fixed, so there is one for each number that is used."""

    def __init__(self, model: bytes | Path) -> None:
        self._model, self._lock = model, threading.Lock()
        self._sessions: dict[int, Any] = {}

    def current(self) -> Any:
        threads = _core.thread_count()
        with self._lock:
            if threads not in self._sessions:
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads, options.log_severity_level = threads, 4
                options.enable_mem_pattern = False  # It would keep a plan for every size of image.
                # Its threads must leave the cores to the search that follows.
                options.add_session_config_entry("session.force_spinning_stop", "1")
                self._sessions[threads] = onnxruntime.InferenceSession(
                    self._model, options, ["CPUExecutionProvider"]
                )
            return self._sessions[threads]


class GraphNetwork(Network):
    """One of `graphs`."""

    def __init__(self, graph: bytes, identity: Identity, stride: int, habits: Habits) -> None:
        self.identity, self.stride, self.habits = identity, stride, habits
        self._sessions = _Sessions(graph)

    def __call__(self, pixels: Array) -> Tokens:
        batch = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)
        outputs = [one[0] for one in self._sessions.current().run(None, {"pixels": batch})]
        maps = tuple(one for one in outputs if one.ndim == 3)
        return Tokens(maps, outputs[-1] if outputs[-1].ndim == 1 else None)


class FileNetwork(Network):
    """A user's own, with one image as its input and any feature maps among its outputs."""

    def __init__(self, path: Path) -> None:
        self._path, self._sessions = path, _Sessions(path)
        self._layouts: list[str | None] = []
        if not path.is_file():
            raise PartwiseError(f"{path}: is no file; check the path of the backbone")
        try:
            session = self._sessions.current()
        except Exception as error:  # Its errors have no common base.
            raise self._refusal(f"ONNX Runtime cannot open it: {first_line(error)}") from None
        self._read_input(session.get_inputs())
        self._read_standardisation(session.get_modelmeta().custom_metadata_map)
        mean, deviation = (tuple(own.tolist()) for own in (self._mean, self._deviation))
        self.identity = Identity(
            str(path.resolve()), None, checksum([path]), mean, deviation, self.probe()
        )
        # A transformer's time grows faster than its input's area.
        self.habits = Habits() if "tokens" in self._layouts else CHEAP
        if self._fixed:  # It then holds a tile with its margins.
            tile = max(int(0.8 * min(self._fixed) / self.stride), 1)
            self.habits = replace(self.habits, tile=tile)

    def _read_input(self, inputs: list[Any]) -> None:
        shape = inputs[0].shape if len(inputs) == 1 else []
        if len(shape) != 4 or 3 not in (shape[1], shape[3]) or inputs[0].type not in _TYPES:
            raise self._refusal("its input must be one batch of RGB images, in floats or bytes")
        self._name, self._type = inputs[0].name, _TYPES[inputs[0].type]
        self._planes = shape[1] == 3
        sides = shape[2:] if self._planes else shape[1:3]
        self._fixed = sides if all(isinstance(side, int) and side > 0 for side in sides) else None

    def _read_standardisation(self, metadata: dict[str, str]) -> None:
        try:
            self._mean, self._deviation = (
                np.broadcast_to(np.array(json.loads(metadata.get(key, usual)), np.float32), 3)
                for key, usual in (
                    ("mean", json.dumps(IMAGENET_MEAN)),
                    ("std", json.dumps(IMAGENET_DEVIATION)),
                )
            )
        except TypeError, ValueError:
            raise self._refusal("its mean and std must be like [0.5, 0.5, 0.5]") from None

    def _refusal(self, cause: str) -> PartwiseError:
        return PartwiseError(
            f"{self._path}: cannot serve as a backbone ({cause}); export it again, or use mobilenet"
        )

    def __call__(self, pixels: Array) -> Tokens:
        if self._fixed:
            pixels = _core.resize(pixels, self._fixed[1], self._fixed[0]).transpose(1, 2, 0)
        if self._type is np.uint8:
            values = as_bytes(pixels)
        else:
            values = (pixels / np.float32(255) - self._mean) / self._deviation
        batch = (values.transpose(2, 0, 1) if self._planes else values)[None]
        try:
            feed = {self._name: np.ascontiguousarray(batch, self._type)}
            outputs = self._sessions.current().run(None, feed)
        except Exception as error:
            size = f"{pixels.shape[1]}x{pixels.shape[0]}"
            raise self._refusal(f"it fails on an image of {size}: {first_line(error)}") from None
        if not self._layouts:  # The probe comes first, and its shape leaves least doubt.
            self._layouts = [self._layout_of(one, *pixels.shape[:2]) for one in outputs]
        rows, columns = (side // self.stride for side in pixels.shape[:2])
        maps = []
        for output, layout in zip(outputs, self._layouts, strict=True):
            if layout == "tokens":  # Any class token and registers come first.
                maps.append(output[0, -rows * columns :].reshape(rows, columns, -1))
            elif layout:
                maps.append(output[0].transpose(1, 2, 0) if layout == "planes" else output[0])
        if not maps or not all(np.isfinite(one).all() for one in maps):
            raise self._refusal("none of its outputs is a feature map of finite numbers")
        return Tokens(tuple(np.ascontiguousarray(one, np.float32) for one in maps))

    def _layout_of(self, output: Any, height: int, width: int) -> str | None:
        """None for what is no map, such as a classifier's scores."""
        shape: list[int] = list(getattr(output, "shape", ()))[1:]
        if len(shape) == 3:
            grids = {"planes": shape[1:], "cells": shape[:2]}
            for layout in sorted(grids, reverse=self._planes):
                rows, columns = grids[layout]
                if rows > 1 and abs(rows * width / height - columns) < 1:
                    return layout
        for patch in (8, 14, 16, 32) if len(shape) == 2 else ():
            if 0 <= shape[0] - (height // patch) * (width // patch) <= 8:
                self.stride = patch
                return "tokens"
        return None
