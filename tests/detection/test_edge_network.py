"""The edge head's crops and arithmetic, against their plain twins."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import partwise as pw
import twins
from partwise import _core
from partwise.detection.training.options import EdgeOptions
from partwise.models.types import Convolution
from support import detector_of, random_head, random_star, texture

IMAGE, BOX = texture(90, 120), np.array([[30.5, 20, 80, 62.25]])


@given(st.floats(-5, 100), st.floats(-5, 70), st.floats(6, 90), st.floats(6, 90))
def test_crops_equal_their_plain_twin(instruction_set, x, y, width, height):
    cells = np.random.default_rng(0).integers(0, 128, (9, 12, 20), np.uint8)
    box = np.array([[x, y, x + width, y + height]])
    crop = _core.edge_crops((IMAGE, [cells]), box, 5, 1.5).reshape(5, 5, -1)
    corner, extent = np.array([y - height / 4, x - width / 4]), 1.5 * np.array([height, width])
    backbone = twins.resample_cells(cells, (5, 5), extent / 50, corner / 10)
    np.testing.assert_allclose(crop[..., 56:], backbone, atol=0.501)
    pixels = twins.resample_cells(IMAGE, (20, 20), extent / 20, corner)
    grey = pixels.mean(axis=2) - pixels.mean()
    blocks = (64 + 20 * grey / (1 + grey.std())).reshape(5, 4, 5, 4).swapaxes(1, 2)
    np.testing.assert_allclose(crop[..., 36:52], blocks.reshape(5, 5, 16).clip(0, 127), atol=0.51)


@pytest.mark.parametrize(
    "head", [random_head(), random_head(32, (1, 2, 1), 12), random_head(32, (10, 3), 10)]
)
def test_refining_equals_its_plain_twin(instruction_set, head):
    box = BOX
    for _ in range(2):
        (crop,) = _core.edge_crops(IMAGE, box, head.grid, head.zoom)
        box = box + twins.edge_offsets(head, crop) * np.tile(box[0, 2:] - box[0, :2], 2)
    moves = 0.5 * (box - BOX)
    assert np.abs(moves).max() > 0.5
    refined = _core.refine_edges(replace(head, trust=0.5), IMAGE, BOX)
    np.testing.assert_allclose(refined, BOX + moves, atol=0.02)


def test_a_step_follows_the_gradient_of_the_plain_loss(instruction_set):
    head, target = random_head(), np.array([[0.1, -0.05, 0.02, 0.12]], np.float32)
    crops = _core.edge_crops(IMAGE, BOX, head.grid, head.zoom)
    stepped = _core.fit_edge_head(head, crops, target, [0], EdgeOptions(batch=1))

    def slope(index, **changes):
        def loss(sign):
            layers, old = list(head.layers), head.layers[index]
            new = {name: getattr(old, name) + sign * 1e-6 * own for name, own in changes.items()}
            layers[index] = replace(old, **new)
            return twins.edge_loss(replace(head, layers=layers), crops[0], target[0])

        return (loss(1) - loss(-1)) / 2e-6

    for index, (old, (weights, bias)) in enumerate(zip(head.layers, stepped, strict=True)):
        # Adam's first step is the gradient's sign.
        slopes = np.array([slope(index, bias=unit) for unit in np.eye(len(bias))])
        clear = np.abs(slopes) > 1e-3
        assert clear.sum() >= 4
        np.testing.assert_array_equal(np.sign(bias - old.bias)[clear], -np.sign(slopes)[clear])
        # The filters' steps keep only the gradient's singular vectors, so each tap's goes downhill.
        step, taps = (weights - old.weights).astype(float), np.arange(len(weights)) // 48
        assert all(slope(index, weights=step * (taps == tap)[:, None]) < 0 for tap in set(taps))


def test_training_does_not_depend_on_the_threads():
    head, rng = random_head(), np.random.default_rng(0)
    crops = _core.edge_crops(IMAGE, BOX + rng.normal(0, 3, (40, 4)), head.grid, head.zoom)
    targets, results = rng.normal(0, 0.1, (40, 4)), []
    for threads in (1, 3):
        pw.set_threads(threads)
        results.append(_core.fit_edge_head(head, crops, targets, range(40), EdgeOptions())[1][0])
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    "damage",
    [
        {"grid": 1000},
        {"scale": np.ones(3, np.float32)},
        {"layers": ()},
        {"layers": (Convolution(np.ones((56, 8), np.float32), np.ones(8, np.float32)),)},
        {"layers": (Convolution(np.ones((504, 16), np.float32), np.ones(16, np.float32), 1),)},
    ],
)
def test_a_damaged_head_is_refused(damage):
    with pytest.raises(ValueError, match="edge head"):
        detector_of(random_star(), edges=replace(random_head(), **damage))
