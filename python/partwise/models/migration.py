"""Bringing the content of a model file of format 1 or 2 up to date.

Format 1 lacks only fields that have defaults. cpp/src/models/migration.h is the C++ twin.
"""

from itertools import accumulate
from typing import Any

import numpy as np

from partwise._util.arrays import Array

_RENAMED = {"floor": "min_margin", "supplied": "backbone_channels", "thinning": "pre_nms_iou"}
_OF_A_CLASS = (
    "name",
    "suppression",
    "slope",
    "intercept",
    "threshold",
    "validation",
    "validation_ranking",
)


def migrated(node: Any, tensors: dict[str, Array]) -> Any:
    if not isinstance(node, dict):
        return [migrated(item, tensors) for item in node] if isinstance(node, list) else node
    node = {_RENAMED.get(key, key): migrated(item, tensors) for key, item in node.items()}
    if "machine" in node:  # The structure classifier had a kernel model of its own.
        node["kernel"] = machine = node.pop("machine")
        if machine:
            name = machine["coefficients"] = machine.pop("weights")
            tensors[name], machine["intercepts"] = tensors[name][None], f"{name}.sum"
            tensors[f"{name}.sum"] = tensors[name].sum(axis=1)
    if isinstance(name := node.get("distance_weights"), str):  # They were floats, and stay so.
        node["distance_weights"] = {"codes": name, "scales": f"{name}.scale"}
        tensors[f"{name}.scale"] = np.ones(1, np.float32)
    if "star" in node and node["kernel"]:
        _give_projections_their_views(node["kernel"], len(node["star"]["components"][0]["parts"]))
    if "suppression" in node:  # A class becomes a family of one.
        node["classes"] = [{key: node.pop(key) for key in _OF_A_CLASS if key in node}]
    if node.keys() == {"classes", "parameters"}:
        node["families"] = node.pop("classes")
    return node


def _give_projections_their_views(kernel: dict[str, Any], parts: int) -> None:
    """The views of cells were a list of their own, and each projection said where it began."""
    views = [{"kind": "cells", **view} for view in kernel.pop("views")]
    lengths = [view["size"][0] * view["size"][1] * view["channels"] for view in views]
    views += [{"kind": "layout", "part": part} for part in range(parts)]
    views += [{"kind": "aspect"}, {"kind": "margin"}]
    by_start = dict(zip(accumulate([0, *lengths, *[3] * parts, 1]), views, strict=True))
    for projection in kernel["projections"]:
        projection["view"] = by_start[projection.pop("first")]
