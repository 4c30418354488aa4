"""Each class's threshold: its own, the user's, or the one that reaches a recall."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from partwise.data.dataset import require_classes
from partwise.detection.options import DetectOptions
from partwise.errors import PartwiseError, warn
from partwise.models.types import ClassModel


class OperatingPoint(NamedTuple):
    """A threshold, and what it gave out of fold."""

    threshold: float
    precision: float
    recall: float


def at_recall(model: ClassModel, recall: float) -> OperatingPoint:
    """The highest threshold that reaches it, or else that finds all that can be found."""
    if model.validation is None or model.validation_ranking is None:
        raise PartwiseError(
            f"the model has no validation of {model.name!r} to find a recall in; "
            "give --threshold, or train it again"
        )
    scores, found = model.validation_ranking[:, 0], model.validation_ranking[:, 1].cumsum()
    objects, most = max(model.validation.objects, 1), float(found.max(initial=0))
    if most < (wanted := np.ceil(recall * objects - 1e-9)):
        warn(
            f"out of fold, the model found at most {most / objects:.0%} of {model.name!r}, and so "
            f"cannot promise {recall:.0%}; partwise explain shows what it misses"
        )
    if not most:
        return OperatingPoint(0.0, 0.0, 0.0)
    last = int(np.searchsorted(found, min(wanted, most)))
    hits = float(found[last])
    return OperatingPoint(float(scores[last]), hits / (last + 1), hits / objects)


def thresholds_of(models: Sequence[ClassModel], options: DetectOptions) -> dict[str, float]:
    given = options.threshold
    if given is not None and not isinstance(given, Mapping):
        return {model.name: given for model in models}
    named = {str(name): value for name, value in (given or {}).items()}
    require_classes("the detector", named, [model.name for model in models])

    def usual(model: ClassModel) -> float:
        recall = options.recall
        return model.threshold if recall is None else at_recall(model, recall).threshold

    return {m.name: named[m.name] if m.name in named else usual(m) for m in models}
