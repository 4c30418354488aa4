"""The terms of a detector's structure kernel."""

from dataclasses import replace

import numpy as np

from partwise.models.types import StarModel, View
from partwise.parts.terms import Term, backbone_terms, colour_term, grid, layout_terms


def detector_terms(model: StarModel) -> list[Term]:
    """The paper's root, parts and layout, with colour, surroundings, aspect and linear margin."""
    windows = np.array([component.window for component in model.components])
    shape = np.exp(np.log(windows[:, 2:] - windows[:, :2]).mean(axis=0))
    parts = [[part.weights.shape[1::-1] for part in c.parts] for c in model.components]
    part_shapes = np.exp(np.log(parts).mean(axis=0))
    count = len(part_shapes)
    features = model.features

    def cells(view: View) -> View:
        """Of HOG, or of the backbone in its place."""
        return view if features.hog else replace(view, channels=features.channels)

    appearance = [
        Term("root", grid(shape, cells=80, zoom=1.1), weight=1.0, components=112),
        # The pattern of colours is much the same in any light, and the colours themselves are not.
        replace(colour_term(grid(shape, cells=64, zoom=1.4), weight=0.5), relative=True),
        replace(
            colour_term(grid(shape, cells=9, zoom=1.4), weight=0.25), components=12, name="tint"
        ),
    ]
    return [
        *backbone_terms(features, shape, weight=3.0),
        *(appearance if features.hog else []),
        Term("surroundings", cells(grid(shape, cells=36, zoom=2.0)), weight=0.4, components=64),
        *(
            Term(
                f"part {i + 1}",
                cells(grid(own, cells=25, part=i)),
                weight=1 / count,
                components=48,
            )
            for i, own in enumerate(part_shapes)
        ),
        *layout_terms(count, weight=0.1 / count),
        Term("aspect", View("aspect"), weight=0.05, sharpness=0.5),
        Term("linear margin", View("margin"), weight=0.3, sharpness=0.1),
    ]
