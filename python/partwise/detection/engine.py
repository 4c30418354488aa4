"""From an image to the core's detector: its pixels and any backbone map, as each class needs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from partwise import _core
from partwise._util.arrays import Floats, Frame
from partwise.backbones.backbone import Networks, backbone_map, tokens_of
from partwise.detection.detections import Detections
from partwise.detection.options import DetectOptions
from partwise.errors import PartwiseError, warn
from partwise.images.pixels import Deferred, ImageLike, is_grey, read_pixels
from partwise.models.types import Family


class Engine:
    def __init__(self, families: Sequence[Family]) -> None:
        alike = defaultdict(list)
        for family in families:
            alike[family.reading, family.embedding and family.embedding.key].append(family)
        # Families that read an image alike take one call.
        self._groups = [(members, _core.Detector(members)) for members in alike.values()]
        self.networks = Networks()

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
        for families, core in self._groups:
            if (reading := families[0].reading) not in pixels:
                pixels[reading] = read_pixels(image, channels, reading)
            frame: Frame = pixels[reading]
            if any(one.needs_colour for one in families) and is_grey(pixels[reading]):
                warn(
                    "the model needs colour, and may miss objects in grey images; train it on some"
                )
            if embedding := families[0].embedding:
                network = self.networks.get(embedding.identity, backbone)
                key = reading, network.identity, embedding.side, embedding.square
                if key not in tokens:
                    given = Deferred(partial(np.asarray, frame))
                    tokens[key] = tokens_of(network, given, embedding.side, embedding.square)
                frame = pixels[reading], backbone_map(tokens[key], embedding)
            try:
                columns, evidence = core.detect(frame, options, keep_evidence)
            except ValueError as error:
                raise PartwiseError(str(error)) from None
            columns["labels"] = np.concatenate([one.names for one in families])[columns["labels"]]
            results.append((Detections(**columns, reading=reading), evidence))
        if len(results) == 1:
            return results[0]
        found = Detections.join([own for own, _ in results])
        evidence = [vector for _, own in results for vector in own]
        order = np.argsort(-found.scores, kind="stable")
        return found[order], evidence and [evidence[i] for i in order]
