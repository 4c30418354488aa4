"""What a detector found in one image."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from partwise._util.arrays import Array, Floats
from partwise._util.notebook import ShownInNotebooks
from partwise.data.sample import Sample
from partwise.errors import PartwiseError
from partwise.images.decoding import as_huge
from partwise.images.pixels import PLAIN, ImageLike, ReadOptions, in_rgb, to_picture

if TYPE_CHECKING:
    from PIL.Image import Image

_COLUMNS = ("boxes", "scores", "margins", "labels", "components", "angles", "parts")
_OVERVIEW = 4096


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
    classes: tuple[str, ...] = field(default=(), repr=False)
    """All the model's, in order, which gives each its colour and its number."""

    @classmethod
    def none(cls, reading: ReadOptions = PLAIN) -> Self:
        nothing = cls.of_whole_image((1, 1), "", 0, reading)[:0]
        return replace(nothing, components=np.zeros(0, np.int32), parts=np.zeros(0, object))

    @classmethod
    def of_whole_image(
        cls, size: tuple[int, int], label: str, score: float, reading: ReadOptions
    ) -> Self:
        """A classifier's answer, for drawing."""
        zero, box = np.zeros(1, np.float32), np.array([[0.0, 0, *size]])
        scores, labels = np.array([score], np.float32), np.array([label])
        return cls(box, scores, zero, labels, zero, zero, np.zeros((1, 0, 4)), reading)

    @classmethod
    def join(cls, groups: Sequence[Detections]) -> Self:
        columns: Any = (np.concatenate([getattr(g, name) for g in groups]) for name in _COLUMNS)
        return replace(cls(*columns), reading=groups[0].reading, classes=groups[0].classes)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> Self:
        chosen = index if isinstance(index, slice) or np.ndim(index) else [index]
        return replace(self, **{name: getattr(self, name)[chosen] for name in _COLUMNS})

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    def reaching(self, thresholds: Mapping[str, float]) -> Array:
        """Whether each has the threshold of its class."""
        return self.scores >= np.array([thresholds[name] for name in self.labels], np.float32)

    def moved(self, change: Callable[[Array], Array]) -> Self:
        """With `change` applied to the boxes, and to those of the parts."""
        parts = self.parts.copy()
        for index, own in enumerate(self.parts):
            parts[index] = change(own)
        return replace(self, boxes=change(self.boxes), parts=parts)

    @property
    def class_ids(self) -> Array:
        """For each, the index of its class among the model's."""
        indices = {name: index for index, name in enumerate(self._names)}
        return np.array([indices[name] for name in self.labels], int)

    @property
    def _names(self) -> list[str]:
        return list(dict.fromkeys([*self.classes, *sorted(set(self.labels.tolist()))]))

    def to_supervision(self) -> Any:
        """As supervision's `Detections`, for its annotators, zones and trackers."""
        try:
            from supervision import Detections as Theirs
        except ImportError:
            raise PartwiseError("to_supervision needs: pip install supervision") from None
        names = {"class_name": self.labels.astype(str)}
        return Theirs(self.boxes.copy(), None, self.scores.copy(), self.class_ids, data=dict(names))

    def to_geojson(self, image: ImageLike) -> dict[str, Any]:
        """In longitude and latitude if `image` is a georeferenced file, or else in pixels."""
        from partwise.data.features import features_of

        features = features_of(Sample.of(image, self.boxes, self.labels), self.scores)
        return {"type": "FeatureCollection", "features": list(features)}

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

    def draw(
        self,
        image: ImageLike,
        *,
        style: str | None = None,
        parts: bool = False,
        channels: str = "rgb",
    ) -> "Image":
        """A new PIL image with the detections and their counts. A huge image gives an overview.

        style : "boxes", "dots", "labels" or "parts". By default, boxes get labels where those fit.
        parts : True is the same as the style "parts".
        """
        from partwise.detection.drawing import draw

        overview = (whole := as_huge(image)) and whole.reduced_to(_OVERVIEW)
        found = self.moved(overview.from_file) if overview else self
        pixels = self.reading.of(overview or in_rgb(image, channels))
        marks = found.boxes, found.class_ids, found.scores, found.parts
        return draw(pixels, marks, self._names, style or ("parts" if parts else None))

    def crops(self, image: ImageLike, *, channels: str = "rgb") -> "Iterator[Image]":
        """For each detection, a PIL image of its box."""
        corners = np.floor(self.boxes[:, :2])
        boxes = np.hstack([corners, np.maximum(np.ceil(self.boxes[:, 2:]), corners + 1)])
        if whole := as_huge(image):
            windows = (whole.part(box).reduced_to(_OVERVIEW) for box in boxes)
            return (to_picture(self.reading.of(window)) for window in windows)
        return map(to_picture(self.reading.of(in_rgb(image, channels))).crop, map(tuple, boxes))
