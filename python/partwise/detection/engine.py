"""From an image to the core's detector: its pixels and any backbone map, as each class needs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from partwise import _core
from partwise._util.arrays import Floats, Frame
from partwise.backbones.backbone import Networks, backbone_map, tokens_of
from partwise.detection.detections import Detections
from partwise.detection.options import DetectOptions
from partwise.errors import PartwiseError
from partwise.images.pixels import Deferred, ImageLike, read_pixels
from partwise.models.types import ClassModel


class _Group:
    """Classes that read an image alike, and so take one call."""

    def __init__(self, models: Sequence[ClassModel]) -> None:
        self._core = _core.Detector(models)
        self._names = np.array([model.name for model in models])
        self.reading, self.embedding = models[0].reading, models[0].embedding

    def run(
        self, frame: Frame, options: DetectOptions, keep_evidence: bool
    ) -> tuple[Detections, list[Floats]]:
        try:
            found = self._core.detect(frame, options, keep_evidence)
        except ValueError as error:
            raise PartwiseError(str(error)) from None
        spans, part_boxes = pairwise([0, *found.part_counts.cumsum().tolist()]), found.part_boxes
        detections = Detections(
            boxes=found.boxes,
            scores=found.scores,
            margins=found.margins,
            labels=self._names[found.labels],
            components=found.components,
            angles=found.angles,
            parts=np.fromiter((part_boxes[first:end] for first, end in spans), object),
            reading=self.reading,
        )
        return detections, found.evidence if keep_evidence else []


class Engine:
    def __init__(self, models: Sequence[ClassModel]) -> None:
        alike = defaultdict(list)
        for model in models:
            alike[model.reading, model.embedding and model.embedding.key].append(model)
        self._groups, self.networks = [_Group(members) for members in alike.values()], Networks()

    def run(
        self,
        image: ImageLike,
        channels: str,
        backbone: Any,
        options: DetectOptions,
        keep_evidence: bool = False,
    ) -> tuple[Detections, list[Floats]]:
        """The detections and, if it was asked for, the evidence for each."""
        # Groups share the pixels, and a network's pass, wherever they can.
        pixels, tokens, results = {}, {}, []
        for group in self._groups:
            if (reading := group.reading) not in pixels:
                pixels[reading] = read_pixels(image, channels, reading)
            frame: Frame = pixels[reading]
            if embedding := group.embedding:
                key = reading, embedding.identity, embedding.side, embedding.square
                if key not in tokens:
                    network = self.networks.get(embedding.identity, backbone)
                    given = Deferred(partial(np.asarray, frame))
                    tokens[key] = tokens_of(network, given, embedding.side, embedding.square)
                frame = pixels[reading], backbone_map(tokens[key], embedding)
            results.append(group.run(frame, options, keep_evidence))
        if len(results) == 1:
            return results[0]
        found = Detections.join([own for own, _ in results])
        evidence = [vector for _, own in results for vector in own]
        order = np.argsort(-found.scores, kind="stable")
        return found[order], evidence and [evidence[i] for i in order]
