"""The terms of a detector's structure kernel."""

import numpy as np

from partwise.learning.terms import TermPlan, layout_plans, supplied_plans, view_plan
from partwise.models.types import StarModel


def plan_terms(model: StarModel) -> list[TermPlan]:
    """The paper's root, parts and layout, with colour, surroundings, aspect and linear margin."""
    windows = np.array([component.window for component in model.components])
    shape = np.exp(np.log(windows[:, 2:] - windows[:, :2]).mean(axis=0))
    parts = [[part.weights.shape[1::-1] for part in c.parts] for c in model.components]
    part_shapes = np.exp(np.log(parts).mean(axis=0))
    count = len(part_shapes)
    return [
        *supplied_plans(model.features, shape),
        view_plan("root", shape, cells=80, size=112, weight=1.0, zoom=1.1),
        view_plan(
            "colour", shape, 64, 32, 0.5, sharpness=1.0, zoom=1.4, first_channel=32, channels=4
        ),
        view_plan("surroundings", shape, 36, 64, 0.4, zoom=2.0),
        *(
            view_plan(f"part {i + 1}", part_shapes[i], 25, 48, 1 / count, part=i)
            for i in range(count)
        ),
        *layout_plans(count, 0.1 / count),
        TermPlan("aspect", 1, 1, weight=0.05, sharpness=0.5),
        TermPlan("linear margin", 1, 1, weight=0.3, sharpness=0.1),
    ]
