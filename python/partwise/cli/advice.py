"""What to try next."""

from typing import Any

from partwise.detection.detector import Detector

_POOR = 0.85
"""AP50 or accuracy, out of fold."""


def backbone_advice(model: Any) -> str | None:
    validation = model.validation_
    figure = validation.ap50 if isinstance(model, Detector) else validation.accuracy
    if model.backbone is not None or not figure < _POOR:
        return None
    return (
        "a pretrained network may do better here: add --backbone mobilenet, "
        'after pip install "partwise[onnx]"'
    )
