import numpy as np
import pytest

import partwise as pw
from partwise.detection.training.dots import choose_point_size, dotted_classes
from partwise.detection.training.options import TrainingOptions
from support import discs


def as_dots(data):
    dots = [np.tile(sample.boxes[:, :2] + sample.boxes[:, 2:], 2) / 2 for sample in data]
    return pw.Dataset.of([sample.image for sample in data], dots, "disc")


@pytest.mark.parametrize("side", [12, 30, 70])
def test_the_chosen_size_follows_the_objects(side):
    data = as_dots(discs(8, size=8 * side, radii=(0.45 * side, 0.55 * side), per_image=6))
    chosen = choose_point_size(data, [(8 * side,) * 2] * 8, ["disc"], TrainingOptions())
    assert side / 1.5 < chosen < 1.5 * side


def test_a_stray_click_does_not_make_a_class_of_dots():
    dot, box = [5, 5, 5, 5], [0, 0, 9, 9]
    data = pw.Dataset.of(["a.png"], [[dot, box, box, dot, dot, box]], [list("aaabbb")])
    assert dotted_classes(data, ["a", "b"]) == ["b"]
