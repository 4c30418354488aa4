"""`partwise info`."""

from collections.abc import Iterator
from typing import Any

import partwise
from partwise import _core
from partwise.detection.detector import Detector
from partwise.errors import counted, listing
from partwise.images.pixels import ReadOptions
from partwise.models.archive import FORMAT_VERSION
from partwise.models.embedding import Embedding
from partwise.models.types import Family


def describe_installation() -> str:
    return (
        f"partwise {partwise.__version__}\n"
        f"instruction set: {_core.instruction_set()} "
        f"(available: {', '.join(_core.instruction_sets())})\n"
        f"threads: {_core.thread_count()}\n"
        f"model format: {FORMAT_VERSION}"
    )


def describe_model(detector: Any) -> str:
    if not isinstance(detector, Detector):
        return (
            f"{detector.KIND} classifier of {counted(len(detector.classes_), 'class')}: "
            f"{listing(detector.classes_, 200)}\n"
            + "".join(
                f"{line}\n" for line in _describe_input(detector.reading_, detector.embedding_)
            )
            + f"out of fold: accuracy {detector.validation_.accuracy:.3f}"
        )
    lines = [f"detector of {counted(len(detector.models_), 'class')}"]
    for family in detector.families_:
        lines += [listing(family.names, 200), *(f"  {line}" for line in _describe_family(family))]
    return "\n".join(lines)


def _describe_input(reading: ReadOptions, embedding: Embedding | None) -> Iterator[str]:
    yield from (f"takes {name} {number} of each image" for name, number in reading.plane.items())
    if reading.has_range:
        yield f"values beyond 8 bits: {reading.darkest:g} is black, {reading.brightest:g} is white"
    if embedding:
        name, revision = embedding.identity.name, embedding.identity.revision
        at = f", revision {revision}" if revision else ""
        area = f"{embedding.side}x{embedding.side} in area"
        size = f"at {embedding.scale:.2g} times their size" if embedding.scale else f"of {area}"
        yield f"backbone: {name}{at}, on images {size}"


def _describe_family(model: Family) -> Iterator[str]:
    star = model.star
    shapes = dict.fromkeys(f"{c.root.shape[1]}x{c.root.shape[0]}" for c in star.components)
    parts = counted(max(len(component.parts) for component in star.components), "part")
    components = counted(len(star.components), "component")
    yield f"{components} of {parts}; roots of {', '.join(shapes)} cells"
    yield f"smallest object: {star.min_size:.0f} pixels; {star.features.interval} levels an octave"
    yield from _describe_input(model.reading, model.embedding)
    if not star.features.hog:
        yield "HOG added nothing to the backbone, and is left out"
    if model.point_size:
        yield f"a dot stands for a box of {model.point_size:g} pixels"
    if model.edges:
        yield "an edge head tightens the boxes"
    if model.stretch:
        yield f"images are stretched to {model.stretch}x{model.stretch}"
    if model.kernel:
        mirrored = any(component.mirrored for component in star.components)
        yield f"mirror images are {'the same' if mirrored else 'other'} objects"
    if model.quarter_turns:
        yield "learned from quarter turns too"
    if model.rotations > 1:
        yield f"searched at {model.rotations} angles"
    if kernel := model.kernel:
        yield (
            f"structure kernel: {counted(len(kernel.projections), 'term')}, "
            f"{counted(len(kernel.support.codes), 'support vector')}"
        )
    for one in model.classes:
        name = f"{one.name}: " * (len(model.classes) > 1)
        yield f"{name}threshold: {one.threshold:.2f}" + (
            "" if model.kernel else " (not calibrated)"
        )
        if score := one.validation:
            yield (
                f"{name}out of fold, on {counted(score.objects, 'object')}: AP50 {score.ap50:.3f}, "
                f"precision {score.precision:.3f}, recall {score.recall:.3f}"
            )
