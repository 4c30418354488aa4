"""Screens: cheap stand-ins for the rigid filters, by which the search rejects most windows early.

A screen leaves out what differs between mirror images, so one serves both.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise._util.arrays import Array, Floats
from partwise.detection.training.options import LatentOptions
from partwise.models.screens import Reduction
from partwise.models.types import Component, Rigid, Screen, mirror_cells
from partwise.parts.windows import Windows


def with_screens(
    components: Sequence[Component],
    windows: Sequence[Windows],
    mirror: bool,
    hog: bool,
    options: LatentOptions,
) -> tuple[Floats, list[Component]]:
    """The basis, and every other of the `components`, with the next one as its rigid filter and
    with a screen that passes the best of that filter's `windows`."""
    filters = components[1::2]
    channels = filters[0].root.shape[2]
    some = [
        Windows.join(
            [
                part[np.arange(0, len(part), 1 + len(part) // 200)]
                for part in (own[own.positive], own[~own.positive])
            ]
        )
        for own in windows
    ]
    sample: Array = np.vstack([own.cells.reshape(-1, channels)[::7] for own in some]) / np.float32(
        127
    )
    shared = [(f.root + mirror_cells(f.root, hog)) / 2 if mirror else f.root for f in filters]
    reduction = Reduction(sample, shared)
    screened = []
    for component, rigid, weights, own in zip(components[::2], filters, shared, some, strict=True):
        screen, cells = reduction.filter(weights), own.cells.reshape(len(own), -1) / np.float32(127)
        responses = reduction.responses(screen, cells)
        offset = np.quantile(cells @ rigid.root.ravel() - responses, options.screened)
        objects = responses[own.positive]
        # A few objects say little of the next one, so their spread counts for more.
        spread = max(objects.std(), 0.2) * (options.gate_deviations + 8 / len(objects))
        gate = objects.mean() - spread
        screened.append(
            replace(
                component,
                rigid=Rigid(rigid.root, rigid.bias, float(offset)),
                screen=Screen(screen.astype(np.float32), float(gate)),
            )
        )
    return reduction.basis, screened
