"""Models of OpenCV's dpm module. The data of its cascade is not needed."""

from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from partwise._util.arrays import Floats
from partwise.data.formats.parsing import read_xml
from partwise.errors import PartwiseError
from partwise.models.imported import imported_family
from partwise.models.types import Component, Family, FeatureSpec, Part


def read_opencv(path: Path) -> Family:
    root = read_xml(path)
    if root.find("RootFilters") is None:
        raise PartwiseError(
            f"{path}: is XML but no model of OpenCV's dpm module, which has <RootFilters>"
        )
    try:
        return _read(root, path.stem)
    except (ValueError, IndexError, OverflowError) as error:
        raise PartwiseError(f"{path}: is a damaged OpenCV model ({error}); copy it again") from None


def _numbers(parent: Element, tag: str = ".") -> list[float]:
    words = parent.findtext(tag, "").split()
    if not words:
        raise ValueError(f"<{tag}> is missing or empty")
    return [float(word) for word in words]


def _filter(entry: Element) -> Floats:
    rows = int(_numbers(entry, "rows")[0])
    return np.array(_numbers(entry, "data"), np.float32).reshape(rows, -1, 32)


def _part(weights: Element, anchor: Element, deformation: Element) -> Part:
    (x, y), (ax, bx, ay, by) = _numbers(anchor), _numbers(deformation)
    return Part(_filter(weights), (int(x), int(y)), (ax, bx, ay, by))


def _read(root: Element, name: str) -> Family:
    columns = (root.findall(f"{tag}/_") for tag in ("PartFilters", "Anchor", "Deformation"))
    parts = iter([_part(*entries) for entries in zip(*columns, strict=True)])
    components = []
    for entry, count, bias, location in zip(
        root.findall("RootFilters/_"),
        _numbers(root, "NumParts"),
        _numbers(root, "Bias"),
        root.findall("LocationWeight/_"),
        strict=True,
    ):
        weights, own = _filter(entry), tuple(islice(parts, int(count)))
        if len(own) != count:
            raise ValueError("it has fewer parts than <NumParts> says")
        window = (0, 0, weights.shape[1], weights.shape[0])
        components.append(Component(weights, window, own, bias, (*_numbers(location)[1:], 0.0)))
    cell, interval, pad_x, pad_y = (
        int(_numbers(root, tag)[0]) for tag in ("SBin", "Interval", "MaxSizeX", "MaxSizeY")
    )
    return imported_family(
        name,
        FeatureSpec(cell, interval, fine_octaves=1),
        components,
        padding=(pad_x, pad_y),
        margin_threshold=_numbers(root, "ScoreThreshold")[0],
    )
