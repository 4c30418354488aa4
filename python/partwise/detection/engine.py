"""The core's detector, with the reading of images that each of its classes was trained on."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from partwise import _core
from partwise.arrays import Floats, Frame
from partwise.data.images import ImageLike, read_pixels
from partwise.detection.detections import Detections
from partwise.detection.options import DetectOptions
from partwise.errors import PartwiseError
from partwise.models.types import ClassModel

if TYPE_CHECKING:
    from partwise.backbones.backbone import Network


class _Group:
    """Classes that read an image alike, and so take one call."""

    def __init__(self, models: Sequence[ClassModel]) -> None:
        self._core = _core.Detector(models)
        self._names = np.array([model.name for model in models])
        self._reading, self._embedding = models[0].reading, models[0].embedding
        self._network: Network | None = None

    def open_network(self, backbone: Any) -> None:
        if self._embedding and not self._network:
            from partwise.backbones.backbone import reopen_network

            self._network = reopen_network(self._embedding.identity, backbone)

    def run(
        self, image: ImageLike, channels: str, options: DetectOptions, keep_evidence: bool
    ) -> tuple[Detections, list[Floats]]:
        frame: Frame
        frame = pixels = read_pixels(image, channels, self._reading)
        if self._embedding and self._network:
            from partwise.backbones.backbone import supplied_map

            frame = pixels, supplied_map(self._network, self._embedding, pixels)
        try:
            found = self._core.detect(frame, options, keep_evidence=keep_evidence)
        except ValueError as error:
            raise PartwiseError(str(error)) from None
        spans = pairwise([0, *found.part_counts.cumsum().tolist()])
        part_boxes, scores = found.part_boxes, found.scores
        parts = np.fromiter((part_boxes[first:end] for first, end in spans), object, len(scores))
        detections = Detections(
            boxes=found.boxes,
            scores=scores,
            margins=found.margins,
            labels=self._names[found.labels],
            components=found.components,
            angles=found.angles,
            parts=parts,
            reading=self._reading,
        )
        return detections, found.evidence if keep_evidence else []


class Engine:
    def __init__(self, models: Sequence[ClassModel]) -> None:
        alike = defaultdict(list)
        for model in models:
            alike[model.reading, model.embedding and model.embedding.key].append(model)
        self._groups = [_Group(members) for members in alike.values()]

    def open_networks(self, backbone: Any) -> None:
        for group in self._groups:
            group.open_network(backbone)

    def run(
        self,
        image: ImageLike,
        channels: str,
        backbone: Any,
        options: DetectOptions,
        keep_evidence: bool = False,
    ) -> tuple[Detections, list[Floats]]:
        """The detections and, if it was asked for, the evidence for each."""
        self.open_networks(backbone)
        results = [group.run(image, channels, options, keep_evidence) for group in self._groups]
        if len(results) == 1:
            return results[0]
        found = Detections.join([own for own, _ in results])
        evidence = [vector for _, own in results for vector in own]
        order = np.argsort(-found.scores, kind="stable")
        return found[order], evidence and [evidence[i] for i in order]
