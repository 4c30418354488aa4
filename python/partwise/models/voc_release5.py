"""Star models of voc-release5 (Girshick, Felzenszwalb and McAllester), from MATLAB files."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from partwise._util.arrays import Array
from partwise.errors import PartwiseError
from partwise.models.imported import imported_family
from partwise.models.types import Component, Family, FeatureSpec, Part, mirror_cells

_RIGID = 100.0
"""A deformation cost this high for one cell's move means that a filter never moves."""


class _NotAStarError(Exception):
    pass


def read_voc_release5(path: Path) -> Family:
    try:
        model = loadmat(path, squeeze_me=True, struct_as_record=False, variable_names=["model"])
        return _Reader(model["model"]).read()
    except _NotAStarError:
        raise PartwiseError(
            f"{path}: is a grammar model; only star models (roots with parts) can be run"
        ) from None
    except (
        *(AttributeError, LookupError, TypeError, ValueError, OSError),
        *(NotImplementedError, MatReadError, zlib.error),
    ) as error:
        raise PartwiseError(
            f"{path}: holds no voc-release5 model ({error}); it needs the struct 'model' "
            "in MATLAB's format 7 or older"
        ) from None


class _Reader:
    """MATLAB counts from 1, and whole numbers may arrive as bytes."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._extra_octave = int(model.features.extra_octave)

    def read(self) -> Family:
        model = self._model
        rules = self._rules(model.start)
        regressions = getattr(model, "bboxpred", [])
        regressions = np.atleast_1d(regressions) if np.size(regressions) else [None] * len(rules)
        spec = FeatureSpec(int(model.sbin), int(model.interval), 1 + self._extra_octave)
        return imported_family(
            str(getattr(model, "class")),
            spec,
            [self._component(*pair) for pair in zip(rules, regressions, strict=True)],
            padding=(int(model.maxsize[1]), int(model.maxsize[0])),
            margin_threshold=max(float(model.thresh), -0.5),
        )

    def _rules(self, symbol: int) -> Array:
        return np.atleast_1d(self._model.rules[int(symbol) - 1])

    def _block(self, reference: Any) -> Array:
        block = self._model.blocks[int(reference.blocklabel) - 1]
        return np.asarray(block.w, np.float64).reshape(
            np.atleast_1d(block.shape).astype(int), order="F"
        )

    def _bias(self, rule: Any) -> float:
        return float(self._block(rule.offset).item() * self._model.features.bias)

    def _prior(self, rule: Any, octaves_down: int) -> Array:
        """For a root in its first octave, its second, and all later ones."""
        return self._block(rule.loc).ravel()[np.minimum(np.arange(1, 4) - octaves_down, 2)]

    def _filter_of(self, symbol: int) -> tuple[int, Any]:
        """The filter's number, and the deformation rule above it if there is one."""
        rule = None
        if self._model.symbols[int(symbol) - 1].type != "T":
            rule, *others = self._rules(symbol)
            if others or rule.type != "D" or self._model.symbols[int(rule.rhs) - 1].type != "T":
                raise _NotAStarError
            symbol = rule.rhs
        return int(self._model.symbols[int(symbol) - 1].filter) - 1, rule

    def _component(self, rule: Any, regression: Any) -> Component:
        if rule.type != "S":
            raise _NotAStarError
        anchors = np.array(list(rule.anchor), int).reshape(-1, 3)
        bias, prior = self._bias(rule), self._prior(rule, 0)
        numbers, parts = [], []
        for symbol, (x, y, down) in zip(np.atleast_1d(rule.rhs), anchors.tolist(), strict=True):
            number, deformation = self._filter_of(symbol)
            entry = np.atleast_1d(self._model.filters)[number]
            weights = self._block(entry).astype(np.float32)
            ax, bx, ay, by = 10 * _RIGID, 0.0, 10 * _RIGID, 0.0
            if deformation is not None:
                bias, prior = bias + self._bias(deformation), prior + self._prior(deformation, down)
                ax, bx, ay, by = self._block(getattr(deformation, "def")).ravel().tolist()
                bx = -bx if getattr(deformation, "def").flip else bx
            numbers.append(number)
            parts.append(
                Part(
                    mirror_cells(weights) if entry.flip else weights, (x, y), (ax, bx, ay, by), down
                )
            )
        root = parts.pop(0)
        if anchors[0].any() or min(root.deformation[::2]) < _RIGID:
            raise _NotAStarError
        (top, left), (height, width) = rule.shiftwindow.tolist(), rule.detwindow.tolist()
        return Component(
            root.weights,
            (-left, -top, width - left, height - top),
            tuple(parts),
            bias,
            tuple(prior.tolist()),
            box_regression=_regression(regression, numbers),
        )


def _regression(entry: Any, filter_numbers: list[int]) -> Array | None:
    """The file orders its inputs by filter number; a component orders them root first."""
    if not hasattr(entry, "x1"):
        return None
    weights = np.array([entry.x1, entry.y1, entry.x2, entry.y2], np.float32)
    ranks = np.argsort(np.argsort(filter_numbers))
    return weights[:, [*(2 * ranks[:, None] + [0, 1]).ravel(), -1]]
