"""Boxes as the features of GeoJSON: for QGIS on a map, and for QuPath on any other image."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from partwise._util.arrays import Array
from partwise.data.sample import Sample
from partwise.images.georeference import georeference_of

_RING = [0, 1, 2, 1, 2, 3, 0, 3, 0, 1]
_DEGREE_DIGITS = 9
"""A tenth of a millimetre."""


def features_of(sample: Sample, scores: Array | None, name: str = "") -> Iterator[dict[str, Any]]:
    """`name` is what to call the image, if not by its file's name."""
    rings, place = sample.boxes[:, _RING].reshape(-1, 5, 2).round(2), georeference_of(sample.image)
    if place and len(rings):
        rings = place.to_earth(rings.reshape(-1, 2)).reshape(rings.shape).round(_DEGREE_DIGITS)
        (x, y), (u, v) = rings[0, 1] - rings[0, 0], rings[0, 2] - rings[0, 1]
        rings = rings if x * v > y * u else rings[:, ::-1]  # RFC 7946 wants them anticlockwise.
    for index, label in enumerate(map(str, sample.labels)):
        score = {} if scores is None else {"score": round(float(scores[index]), 6)}
        flags = {"iscrowd": sample.crowd[index], "difficult": sample.difficult[index]}
        properties: dict[str, Any] = {
            "class": label,
            "image": name or Path(sample.name).name,
            **score,
        }
        properties |= {flag: True for flag, value in flags.items() if value}
        if not place:
            kind = "detection" if score else "annotation"
            properties |= {
                "objectType": kind,
                "classification": {"name": label},
                "measurements": score,
            }
        geometry = {"type": "Polygon", "coordinates": [rings[index].tolist()]}
        yield {"type": "Feature", "geometry": geometry, "properties": properties}
