import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import map_coordinates

import partwise as pw
from partwise import _core
from support import texture
from twins import overlaps


def tadpoles(count, seed, spread=360):
    """A data set, and each object's angle."""
    rng, images, boxes, angles = np.random.default_rng(seed), [], [], []
    shape = Image.new("L", (64, 64))
    ImageDraw.Draw(shape).ellipse([20, 8, 44, 32], 255)
    ImageDraw.Draw(shape).polygon([25, 28, 39, 28, 34, 56, 30, 56], 255)
    for index in range(count):
        picture = Image.fromarray(texture(160, 160, seed + index) // 3)
        angles.append(rng.uniform(0, spread, 4))
        boxes.append([])
        for corner, angle in zip([(0, 0), (80, 0), (0, 80), (80, 80)], angles[-1], strict=True):
            mask, corner = (
                shape.rotate(angle, Image.Resampling.BILINEAR),
                corner + rng.integers(0, 16, 2),
            )
            picture.paste((240, 220, 200), tuple(corner), mask)
            boxes[-1].append(mask.getbbox() + np.tile(corner, 2))
        images.append(picture)
    return pw.Dataset.of(images, boxes), np.array(angles)


@pytest.mark.parametrize("spread", [0, 360])
def test_objects_are_found_at_any_angle(spread, tmp_path):
    pw.Detector(rotations=12).fit(tadpoles(10, 0, spread)[0]).save(tmp_path / "model")
    detector, (test, angles) = pw.load(tmp_path / "model"), tadpoles(10, 100)
    score = detector.evaluate(test).classes["object"]
    assert min(score.ap50, score.precision, score.recall) > 0.9
    errors = []
    for sample, truth in zip(test, angles, strict=True):
        found = detector.detect(sample.image)
        errors += list(found.angles[overlaps(sample.boxes, found.boxes).argmax(axis=1)] - truth)
    # Objects that lay at all angles leave open which of them is upright.
    turns = np.exp(1j * np.radians(errors))
    assert np.quantile(abs(np.angle(turns / (turns.mean() if spread else 1), deg=True)), 0.9) < 25


@pytest.mark.parametrize("degrees", [30, 90, 200])
def test_turning_equals_its_twin(instruction_set, degrees):
    pixels = texture(23, 41)
    turned = _core.rotate(pixels, degrees)
    y, x = np.indices(turned.shape[1:]) - (np.array(turned.shape[1:])[:, None, None] - 1) / 2
    points = (x + 1j * y) * np.exp(-1j * np.radians(degrees)) + (20 + 11j)
    for plane, source in zip(turned, np.moveaxis(pixels, 2, 0), strict=True):
        expected = map_coordinates(
            source.astype(float), [points.imag, points.real], order=1, mode="nearest"
        )
        np.testing.assert_allclose(plane, expected, atol=1e-2)
