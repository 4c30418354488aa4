"""Tight boxes, as a user meets them."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import partwise as pw
from partwise.detection.training.options import EdgeOptions, TrainingOptions
from partwise.detection.training.train import Trainer
from support import assert_same_detections, texture


def pins(count, seed):
    """Discs with thin pins of any length, which reach to their boxes' edges."""
    rng, images, boxes = np.random.default_rng(seed), [], []
    for index in range(count):
        picture = Image.fromarray(texture(96, 192, seed + index) // 3)
        canvas, centres = (
            ImageDraw.Draw(picture),
            rng.uniform(42, 54, (2, 2)) + np.diag([0, 96])[:, ::-1],
        )
        boxes.append(np.tile(centres, 2) + rng.uniform(22, 36, (2, 4)) * [-1, -1, 1, 1])
        for (x, y), (x1, y1, x2, y2) in zip(centres, boxes[-1], strict=True):
            canvas.ellipse([x - 18, y - 18, x + 18, y + 18], "white")
            canvas.line([x1, y, x2, y], "white", 3), canvas.line([x, y1, x, y2], "white", 3)
        images.append(np.asarray(picture))
    return pw.Dataset.of(images, boxes)


@pytest.fixture(scope="module")
def tight():
    return pw.Detector().fit(pins(40, 0))


def test_boxes_become_tighter_and_validation_knows_it(tight):
    test = pins(30, 100)
    refined, plain = (tight.evaluate(test, regress_boxes=own).ap for own in (True, False))
    assert refined > plain + 0.03
    assert tight.validation_.ap == pytest.approx(refined, abs=0.1)


def test_the_kernel_still_decides_and_the_file_keeps_the_head(tight, tmp_path):
    image = pins(1, 7)[0].image
    found, reasons = tight.detect_and_explain(image)
    np.testing.assert_array_equal(found.margins, tight.detect(image, regress_boxes=False).margins)
    assert [sum(one.terms.values()) for one in reasons] == pytest.approx(found.margins, abs=2e-3)
    tight.save(tmp_path / "model")
    assert_same_detections(pw.load(tmp_path / "model").detect(image), found)


def test_a_head_that_gains_nothing_is_not_kept():
    untrained = TrainingOptions(edges=EdgeOptions(half_steps=0))
    assert Trainer().train(pins(12, 0), None, untrained)[0][0].edges is None
