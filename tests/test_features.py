import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import partwise as pw
import twins
from partwise import _core
from partwise.models.types import FeatureSpec, mirror_cells
from support import texture

seeds = st.integers(0, 2**31)


@pytest.mark.parametrize("name", ["colour_cell8", "colour_cell4", "grey_cell8", "grey_cell6"])
def test_hog_equals_voc_release5(shared, instruction_set, name):
    image, cell = name.split("_cell")
    expected = np.load(shared / "reference/hog.npz")[name]
    np.testing.assert_allclose(
        pw.hog(shared / f"reference/{image}.png", int(cell)), expected, atol=1e-5
    )


def test_resize_equals_voc_release5(shared, instruction_set):
    expected = np.load(shared / "reference/hog.npz")["colour_resized_0p7"]
    np.testing.assert_allclose(
        255 * pw.resize(shared / "reference/colour.png", 0.7), expected, atol=1e-3
    )


@given(
    st.integers(1, 30),
    st.integers(1, 90),
    st.integers(2, 9),
    st.sampled_from([1, 3]),
    st.booleans(),
    seeds,
)
def test_hog_equals_its_twin(instruction_set, height, width, cell, channels, soft_bins, seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)
    found = pw.hog(pixels, cell, soft_bins=soft_bins)
    if min(height, width) < 2.5 * cell:
        assert found.size == 0
    else:
        np.testing.assert_allclose(
            found, twins.hog(pixels, cell, soft_bins), atol=3e-4 if soft_bins else 1e-5
        )


def test_vertical_gradients_break_ties_as_voc_release5_does(instruction_set):
    ramp = np.repeat(np.arange(40, dtype=np.uint8)[:, None], 40, axis=1)
    assert pw.hog(ramp)[1, 1, :18].argmax() == 4
    assert pw.hog(ramp[::-1])[1, 1, :18].argmax() == 13


def test_border_cells_and_colour(instruction_set):
    pixels = texture(24, 72)
    (cells,) = _core.feature_maps(pixels, FeatureSpec(4, 1, border=True, colour=True), [0], 36)
    np.testing.assert_allclose(cells[..., :31], twins.hog(pixels, 4, border=True), atol=1e-5)
    red, green, blue = np.moveaxis(twins.resize(pixels, 6, 18), 2, 0)
    votes = twins.histograms(pixels, 4)[1:-1, 1:-1]
    contrast = np.linalg.norm(votes[..., :9] + votes[..., 9:], axis=2) / 4
    opponents = [0.5 + 0.5 * d / (abs(d) + 32) for d in (red - green, (red + green) / 2 - blue)]
    expected = [0 * red, (red + 2 * green + blue) / 1020, *opponents, contrast / (contrast + 96)]
    np.testing.assert_allclose(cells[..., 31:], np.dstack(expected), atol=1e-5)


def test_a_mirrored_image_has_mirrored_features(instruction_set):
    noise = np.random.default_rng(0).random((48, 64, 3))
    np.testing.assert_allclose(pw.hog(noise[:, ::-1]), mirror_cells(pw.hog(noise)), atol=1e-5)


@given(st.integers(1, 60), st.integers(1, 300), st.floats(0.01, 3), st.booleans(), seeds)
def test_resize_equals_its_twin(instruction_set, height, width, scale, floats, seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    found = pw.resize(pixels / 255 if floats else pixels, scale)
    assert found.shape[:2] == tuple(max(1, int(side * scale + 0.5)) for side in (height, width))
    np.testing.assert_allclose(found, twins.resize(pixels, *found.shape[:2]) / 255, atol=1e-5)


def test_pyramid_levels_are_the_hog_of_shrunk_images(instruction_set):
    noise = np.random.default_rng(0).random((120, 170, 3))
    levels = pw.hog_pyramid(noise, interval=2, fine_octaves=1, soft_bins=True)
    smaller = pw.resize(noise, 2**-0.5)
    sources = [(noise, 4), (smaller, 4), (noise, 8), (smaller, 8)]
    sources += [(pw.resize(noise, 0.5), 8), (pw.resize(smaller, 0.5), 8)]
    assert [level.unit for level in levels] == pytest.approx(4 * 2 ** (np.arange(6) / 2))
    for level, (image, cell) in zip(levels, sources, strict=True):
        np.testing.assert_allclose(level.features, pw.hog(image, cell, soft_bins=True), atol=1e-3)


@given(
    st.integers(1, 20),
    st.integers(1, 20),
    st.floats(0, 2),
    st.floats(0, 2),
    st.floats(0, 0.9),
    seeds,
)
def test_distance_transform_equals_brute_force(
    instruction_set, height, width, ax, ay, forbidden, seed
):
    rng = np.random.default_rng(seed)
    scores = np.where(
        rng.random((height, width)) < forbidden, -np.inf, rng.normal(0, 5, (height, width))
    )
    bx, by = rng.normal(size=2)
    best = pw.distance_transform(scores, (ax, bx, ay, by))
    np.testing.assert_allclose(
        best.scores, twins.distance_transform(scores, (ax, bx, ay, by)), atol=1e-4, rtol=1e-5
    )
    dy, dx = np.indices(scores.shape) - np.array([best.y, best.x])
    reached = scores[best.y, best.x] - (ax * dx**2 + bx * dx + ay * dy**2 + by * dy)
    np.testing.assert_allclose(reached, best.scores, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("shape", [(3, 330), (330, 3), (70, 70)])
@pytest.mark.parametrize(("cost", "peaks"), [(0.05, 1), (1e-4, 0.003), (0, 0.1)])
def test_distance_transform_with_long_moves(instruction_set, shape, cost, peaks):
    rng, deformation = np.random.default_rng(0), (cost, 20 * cost, cost, -cost)
    scores = np.where(rng.random(shape) < peaks, rng.normal(30, 1, shape), 0)
    best = pw.distance_transform(scores, deformation)
    np.testing.assert_allclose(
        best.scores, twins.distance_transform(scores, deformation), atol=1e-4
    )
    dy, dx = np.indices(shape) - np.array([best.y, best.x])
    reached = scores[best.y, best.x] - cost * (dx**2 + 20 * dx + dy**2 - dy)
    np.testing.assert_allclose(reached, best.scores, atol=1e-4)


@given(
    st.sampled_from([(2, 700), (700, 3), (45, 50), (1, 90), (9, 7)]),
    st.sampled_from([None, 0, 3, 31, 33, 100]),
    st.sampled_from([0, 1e-4, 0.03, 1]),
    st.sampled_from([0, -1e6, -np.inf]),
    st.sampled_from([0, 0.002, 0.05, 1]),
    seeds,
)
def test_distance_transform_within_a_reach(
    instruction_set, shape, reach, cost, background, peaks, seed
):
    rng = np.random.default_rng(seed)
    scores = np.where(rng.random(shape) < peaks, rng.normal(30, 9, shape), background)
    bx, by = rng.normal(0, 5 * cost, 2)
    best, x, y = _core.distance_transform(scores, cost, bx, cost, by, reach)
    expected = twins.distance_transform(
        scores, (cost, bx, cost, by), 999 if reach is None else reach
    )
    np.testing.assert_allclose(best, expected, atol=1e-3, rtol=1e-5)
    dy, dx = np.indices(shape) - np.array([y, x])
    reached = scores[y, x] - (cost * (dx**2 + dy**2) + bx * dx + by * dy)
    np.testing.assert_allclose(reached, best, atol=1e-3, rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pw.hog(np.zeros((9, 9)), 0), "cell is 0"),
        (lambda: pw.hog_pyramid(np.zeros((9, 9)), interval=-1), "interval is -1"),
        (lambda: pw.hog_pyramid(np.zeros((9, 9)), 5, fine_octaves=1), "cannot be halved"),
        (lambda: pw.resize(np.zeros((9, 9)), 0), "scale is 0"),
        (lambda: pw.distance_transform([1.0]), "rows x columns"),
        (lambda: pw.distance_transform([[np.nan]]), "NaN"),
        (lambda: pw.distance_transform([[1.0]], (-1, 0, 1, 0)), "ax is -1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
