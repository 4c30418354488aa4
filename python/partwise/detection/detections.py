"""What a detector found in one image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from partwise._util.arrays import Array, Floats
from partwise._util.notebook import ShownInNotebooks
from partwise.images.pixels import PLAIN, ImageLike, ReadOptions, in_rgb

if TYPE_CHECKING:
    from PIL.Image import Image

_COLUMNS = ("boxes", "scores", "margins", "labels", "components", "angles", "parts")


@dataclass(frozen=True, eq=False)
class Detections(ShownInNotebooks):
    """Arrays with one entry for each object, best first. Index it as you would any of them."""

    boxes: Array
    """x1, y1, x2, y2, within the image."""
    scores: Floats
    """In 0..1. For a trained model, the chance that the detection is right."""
    margins: Floats = field(repr=False)
    """The raw SVM values."""
    labels: Array
    components: Array = field(repr=False)
    angles: Floats = field(repr=False)
    """Degrees anticlockwise from the pose that was learned; 0 for a model without rotations."""
    parts: Array = field(repr=False)
    """For each object, an array of its parts' boxes. They may reach beyond the image."""

    reading: ReadOptions = field(default=PLAIN, repr=False)
    """How the model reads images, so that `draw` shows what it saw."""

    @classmethod
    def of_whole_image(
        cls, size: tuple[int, int], label: str, score: float, reading: ReadOptions
    ) -> Self:
        """A classifier's answer, for drawing."""
        zero, box = np.zeros(1, np.float32), np.array([[0.0, 0, *size]])
        scores, labels = np.array([score], np.float32), np.array([label])
        return cls(box, scores, zero, labels, zero, zero, np.zeros((1, 0, 4)), reading)

    @classmethod
    def join(cls, groups: "Sequence[Detections]") -> Self:
        columns: Any = (np.concatenate([getattr(g, name) for g in groups]) for name in _COLUMNS)
        return replace(cls(*columns), reading=groups[0].reading)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> Self:
        chosen = index if isinstance(index, slice) or np.ndim(index) else [index]
        return replace(self, **{name: getattr(self, name)[chosen] for name in _COLUMNS})

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    def to_records(self) -> list[dict[str, Any]]:
        """Plain values, ready for JSON."""
        return [
            {
                "label": str(self.labels[i]),
                "score": round(float(self.scores[i]), 6),
                "margin": round(float(self.margins[i]), 5),
                "box": self.boxes[i].round(2).tolist(),
                "parts": self.parts[i].round(2).tolist(),
                "angle": round(float(self.angles[i]), 2),
            }
            for i in range(len(self))
        ]

    def draw(self, image: ImageLike, *, parts: bool = True, channels: str = "rgb") -> "Image":
        """A new PIL image with the detections drawn on it. No file is changed."""
        from partwise.detection.drawing import draw

        pixels = self.reading.of(in_rgb(image, channels))
        return draw(pixels, self.boxes, self.labels, self.scores, self.parts if parts else None)
