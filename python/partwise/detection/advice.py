"""The largest cause of lost AP, and what to do about it."""

import math
from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from partwise.detection.evaluation import Evaluation
from partwise.models.types import Family

TITLES = {
    "never_proposed": "objects that are never proposed",
    "too_small": "objects that are too small for the search",
    "wrong_class": "wrong classes",
    "loose_box": "loose boxes",
    "duplicate": "duplicates",
    "background": "false alarms in the background",
    "unlabelled": "objects that probably lack a label",
}
MOBILENET = "train with --backbone mobilenet" + (
    "" if find_spec("onnxruntime") else ', after pip install "partwise[onnx]"'
)
_LEAST_LOSS = 0.005
_RISING = 0.015
"""What the last doubling of the labels must have gained, for more to be worth their work."""
_WITHOUT_A_NETWORK = {
    "never_proposed": "label more like the misses that partwise explain shows",
    "wrong_class": "label more of the classes that are confused, or merge them with --rename",
    "loose_box": "check that the labels' boxes follow one rule, and label more",
    "background": "add images of what is mistaken for the objects",
}


def advice(evaluation: Evaluation, families: Sequence[Family]) -> list[str]:
    """No lines, if next to nothing is lost."""
    losses = evaluation.losses
    if not losses or losses[cause := max(losses, key=losses.__getitem__)] < _LEAST_LOSS:
        return []
    scores = {name: one for name, one in evaluation.classes.items() if one.losses}
    # A single error says nothing of its cause.
    if losses[cause] * sum(one.objects for one in scores.values()) <= 1:
        return _more_labels(families)
    worst = max(scores, key=lambda name: getattr(scores[name].losses, cause))
    where = f", most of all in {worst}" * (len(scores) > 1)
    remedy = _remedy(cause, evaluation, next(one for one in families if worst in one.names))
    line = f"the largest loss is {losses[cause]:.3f} of AP50, to {TITLES[cause]}{where}; {remedy}"
    return [line, *_more_labels(families)]


def _remedy(cause: str, evaluation: Evaluation, family: Family) -> str:
    if cause == "too_small":
        size = min(filter(None, (one.needed_size for one in evaluation.classes.values())))
        return f"add --min-size {max(math.floor(size), 4)}"
    if cause == "duplicate":
        overlap = min(one.suppression.overlap for one in family.classes)
        return f"detect with --overlap {0.6 * overlap:.2g}"
    if cause == "unlabelled":
        return "see them with partwise explain, and add the boxes that are missing"
    if family.kernel is None:
        return "train a model on images like these"
    if family.embedding is None:
        return MOBILENET
    stronger = "train with --backbone dinov2, or " * (
        family.embedding.identity.graph == "mobilenet"
    )
    return stronger + _WITHOUT_A_NETWORK[cause]


def _more_labels(families: Sequence[Family]) -> list[str]:
    curves = [one.learning_curve for family in families for one in family.classes]
    if not all(curves):
        return []
    _, half, whole = np.array(curves).mean(axis=0)
    if whole - half < _RISING:
        return []
    # The curve comes before the edge head, so its end is not the figure that training reports.
    return [
        f"more labels would help: going from half of the training images to all of them gained "
        f"{whole - half:.2f} of AP50"
    ]
