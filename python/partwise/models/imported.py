"""What all imported star models share."""

import math

from partwise.models.clutter import pruned_without_data
from partwise.models.types import ClassModel, Component, Family, FeatureSpec, StarModel, Suppression

# Without labelled images there is no calibration: a margin of -0.5 gets the score 0.5.
_SLOPE, _INTERCEPT = 3.0, 1.5


def imported_family(
    name: str,
    features: FeatureSpec,
    components: list[Component],
    padding: tuple[int, int],
    margin_threshold: float,
) -> Family:
    star = StarModel(
        features,
        tuple(components),
        first_level=(1 - features.fine_octaves) * features.interval,
        padding=padding,
        min_margin=min(-1.0, margin_threshold),
    )
    threshold = 0.5 + 0.5 * math.tanh((_SLOPE * margin_threshold + _INTERCEPT) / 2)
    only = ClassModel(
        name=name,
        suppression=Suppression(overlap=1.0, cover=0.5),
        slope=_SLOPE,
        intercept=_INTERCEPT,
        threshold=threshold,
    )
    return Family(classes=(only,), star=pruned_without_data(star))
