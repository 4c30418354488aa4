"""From an image to the core's detector: its pixels and any backbone maps, as each class needs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats, Frame, Size
from partwise.backbones.backbone import Networks
from partwise.backbones.maps import backbone_maps
from partwise.detection.detections import Detections
from partwise.detection.options import DetectOptions
from partwise.errors import PartwiseError, warn
from partwise.images.pixels import ImageLike, is_blank, is_grey, read_pixels
from partwise.models.types import Family

Result = tuple[Detections, list[Floats]]
"""The detections and, if it was asked for, the evidence for each."""


class Place(NamedTuple):
    """Of a window in a huge image."""

    corner: tuple[int, ...]
    whole: Size
    area: Array
    """The part of the whole to search."""
    full_size: bool


class Engine:
    def __init__(self, families: Sequence[Family]) -> None:
        alike = defaultdict(list)
        for family in families:
            alike[_pass_of(family), family.embedding and family.embedding.key].append(family)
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
        place: Place | None = None,
    ) -> Result:
        # Groups share the pixels, and a network's pass, wherever they can.
        pixels, results = {}, []
        frames: dict[int, Frame] = {}
        for index, (families, core) in enumerate(self._groups):
            if (reading := families[0].reading) not in pixels:
                pixels[reading] = read_pixels(image, channels, reading)
            if place and is_blank(pixels[reading]):
                continue
            if any(one.needs_colour for one in families) and is_grey(pixels[reading]):
                warn(
                    "the model needs colour, and may miss objects in grey images; train it on some"
                )
            if families[0].embedding and index not in frames:
                frames |= self._through_backbone(families[0], pixels[reading], backbone)
            frame = frames.pop(index, pixels[reading])
            try:
                found, evidence = _detect(core, families, frame, options, keep_evidence, place)
            except ValueError as error:
                raise PartwiseError(str(error)) from None
            results.append((found, evidence))
        return best_first(results or [(Detections.none(reading), [])])

    def _through_backbone(self, family: Family, pixels: Array, backbone: Any) -> dict[int, Frame]:
        """For each group, by its index, that shares the family's passes through the network."""
        sharing = {
            index: members[0].embedding
            for index, (members, _) in enumerate(self._groups)
            if members[0].embedding and _pass_of(members[0]) == _pass_of(family)
        }
        embeddings, upright = list(sharing.values()), pixels
        network = self.networks.get(embeddings[0].identity, backbone)
        if family.stretch and embeddings[0].scale:
            upright = _core.resize(pixels, family.stretch, family.stretch).transpose(1, 2, 0)
        rotated = (
            _core.rotate(upright, 360 * step / family.rotations).transpose(1, 2, 0)
            if step
            else upright
            for step in range(family.rotations)
        )
        size = upright.shape[1], upright.shape[0]
        maps = zip(*(backbone_maps(network, own, embeddings, size) for own in rotated), strict=True)
        return {index: (pixels, *own) for index, own in zip(sharing, maps, strict=True)}


def _detect(
    core: _core.Detector,
    families: list[Family],
    frame: Frame,
    options: DetectOptions,
    keep_evidence: bool,
    place: Place | None,
) -> Result:
    first = families[0]
    # Told where a window lies, the core gives it the very cells that the whole image would have.
    if (
        aligned := place
        if place and place.full_size and first.rotations == 1 and not first.embedding
        else None
    ):
        piece, area = (*aligned.corner, *aligned.whole), aligned.area.tolist()
        columns, evidence = core.detect(frame, options, keep_evidence, None, piece, area)
    else:
        columns, evidence = core.detect(frame, options, keep_evidence)
    columns["labels"] = np.concatenate([one.names for one in families])[columns["labels"]]
    found = Detections(**columns, reading=first.reading, classes=())
    return found.moved(lambda boxes: boxes - aligned.corner * 2) if aligned else found, evidence


def best_first(results: Sequence[Result]) -> Result:
    if len(results) == 1:
        return results[0]
    found = Detections.join([own for own, _ in results])
    evidence = [vector for _, own in results for vector in own]
    order = np.argsort(-found.scores, kind="stable")
    return found[order], evidence and [evidence[i] for i in order]


def _pass_of(family: Family) -> tuple[object, ...]:
    embedding = family.embedding
    return family.reading, embedding and (embedding.sizing, family.rotations, family.stretch)
