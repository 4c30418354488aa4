"""What to try next."""

from typing import Any

from partwise.detection.advice import MOBILENET
from partwise.detection.detector import Detector

_POOR = 0.85
"""AP50 or accuracy, out of fold."""


def advice_after_training(model: Any) -> list[str]:
    validation = model.validation_
    figure = validation.ap50 if isinstance(model, Detector) else validation.accuracy
    lines = validation.advice if isinstance(model, Detector) else []
    if model.backbone is not None or not figure < _POOR or MOBILENET in "".join(lines):
        return sorted(lines, key=lambda line: MOBILENET in line)  # It ends with what to run.
    return [*lines, f"a pretrained network may do better here: {MOBILENET}"]
