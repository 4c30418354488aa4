import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import partwise as pw
import twins
from partwise import _core
from partwise.data.boxes import clipped
from partwise.detection.options import DetectOptions
from partwise.models.clutter import pruned_without_data
from partwise.models.pruning import partial_margins
from partwise.models.types import Component, FeatureSpec, StarModel, Suppression, View, mirror_cells
from support import assert_same_detections, detector_of, random_star, texture, with_rigid
from twins import overlaps

TRAINED = FeatureSpec(4, 2, border=True, colour=True)


def everything(star, pixels):
    search = _core.StarSearch(star)
    pyramid = search.pyramid(pixels)
    return search.search(pyramid, -np.inf), pyramid


def root_of(star, component, box):
    """The level and cell of an unclipped window."""
    unit = (box[2] - box[0]) / component.window[2]
    level = round(star.features.interval * np.log2(unit / star.features.cell))
    return level, round(box[0] / unit), round(box[1] / unit)


@given(st.integers(1, 19), st.integers(1, 9), st.integers(0, 99))
def test_correlation_equals_its_twin(instruction_set, rows, columns, seed):
    weights = np.random.default_rng(seed).normal(0, 0.1, (rows, columns, 36)).astype(np.float32)
    component = Component(weights, (0, 0, columns, rows))
    star = StarModel(
        replace(TRAINED, interval=1), (component,), 0, (1, 1), min_cells=20, min_margin=-99
    )
    pixels = texture(100 + seed % 40, 150, seed)
    found, _ = everything(star, pixels)
    level = twins.Level(pixels, star, 0, quantised=True)
    assert len(found) == (level.cells.shape[0] - rows + 1) * (level.cells.shape[1] - columns + 1)
    expected = [level.response(weights, int(x), int(y)) for x, y in found.boxes[:, :2] / 4]
    np.testing.assert_allclose(found.margins, expected, atol=2e-3)

    exact = detector_of(star).detect(pixels, threshold=0, overlap=1, exhaustive=True)
    exact, level = exact[(exact.boxes[:, :2] > 0).all(axis=1)], twins.Level(pixels, star, 0)
    expected = [level.response(weights, int(x), int(y)) for x, y in exact.boxes[:, :2] / 4]
    np.testing.assert_allclose(exact.margins, expected, atol=1e-4)


@pytest.mark.parametrize(("radius", "shift"), [(0, 4), (1, 2), (0, 7), (1, 9), (0, None)])
def test_part_search_equals_its_twin(instruction_set, radius, shift):
    star, pixels = random_star(scale_radius=radius, max_shift=shift), texture(70, 90)
    found, _ = everything(star, pixels)
    levels = {i: twins.Level(pixels, star, i, quantised=True) for i in range(-2, 2)}
    for i in range(0, len(found), 11 if (shift or 99) < 8 else 67):
        component = star.components[found.components[i]]
        place = root_of(star, component, found.boxes[i])
        assert found.margins[i] == pytest.approx(
            twins.window_margin(star, levels, component, *place), abs=2e-3
        )


@given(st.integers(0, 7), st.integers(0, 1), st.integers(0, 99))
def test_the_direct_maximum_equals_the_distance_transform(instruction_set, reach, radius, seed):
    star = random_star(seed, max_shift=reach, scale_radius=radius)
    search = _core.StarSearch(replace(star, components=(star.components[seed % 2],)))
    pyramid = search.pyramid(texture(60 + seed, 90, seed))
    direct, by_transform = (search.search(pyramid, -np.inf, exhaustive=flag) for flag in (0, 1))
    np.testing.assert_array_equal(direct.boxes, by_transform.boxes)
    np.testing.assert_allclose(direct.margins, by_transform.margins, atol=1e-5)
    moves = [found.window_features(pyramid)[1] for found in (direct, by_transform)]
    assert (moves[0] == moves[1]).all(axis=1).mean() > 0.99  # Ties may fall either way.


@pytest.mark.parametrize("reach", [12, None])
def test_a_wide_reach_is_saved_and_finds_no_less(tmp_path, reach):
    detector_of(random_star(max_shift=reach)).save(tmp_path / "wide")
    wide, pixels = pw.load(tmp_path / "wide"), texture(150, 200)
    assert wide.families_[0].star.max_shift == reach
    margins = [
        np.sort(model.detect(pixels, threshold=0, overlap=1).margins)[::-1][:200]
        for model in (wide, detector_of(random_star(max_shift=1)))
    ]
    assert (margins[0] >= margins[1]).all() and margins[0].mean() > margins[1].mean() + 0.001


def test_pruning_only_drops_windows_below_a_cutoff(instruction_set):
    """Scattered survivors make the sparse responses cover odd shapes."""
    plain = replace(random_star().components[0], scale_prior=())
    star, pixels = replace(random_star(), components=(plain,)), texture(200, 330)
    dense, pyramid = everything(star, pixels)
    partial = partial_margins(plain, *dense.window_features(pyramid))
    np.testing.assert_allclose(partial[:, -1], dense.margins, atol=0.02)
    cutoff = np.quantile(partial[:, 0], 0.95)
    pruned = replace(plain, parts=(replace(plain.parts[0], cutoff=cutoff), plain.parts[1]))
    sparse = _core.StarSearch(replace(star, components=(pruned,))).search(pyramid, -np.inf)
    index = {tuple(box): i for i, box in enumerate(dense.boxes.tolist())}
    kept = [index[tuple(box)] for box in sparse.boxes.tolist()]
    np.testing.assert_array_equal(sparse.margins, dense.margins[kept])
    assert set(np.flatnonzero(partial[:, 0] > cutoff + 0.01)) <= set(kept)
    assert partial[kept, 0].min() > cutoff - 0.01


@given(st.integers(1, 9), st.integers(1, 19), st.sampled_from([0.5, 0.9, 0.99]))
def test_scattered_responses_equal_dense_ones(instruction_set, rows, columns, rejected):
    """A screen leaves single windows or whole tiles, and each has its own inner loop."""
    root = np.random.default_rng(rows).normal(0, 0.1, (rows, columns, 36)).astype(np.float32)
    only = Component(root, (0, 0, columns, rows))
    star = StarModel(replace(TRAINED, interval=1), (only,), 0, (1, 1), min_cells=20)
    dense, pyramid = everything(star, pixels := texture(100, 150))
    star = with_rigid(star)
    only = replace(star.components[0], rigid=None)
    reduced = twins.Level(pixels, star, 0, quantised=True)
    reduced.cells = twins.reduce_cells(reduced.cells, star.screen_basis)
    responses = [reduced.response(only.screen.weights, x, y) for x, y in np.ndindex(18, 15)]
    only = replace(only, screen=replace(only.screen, gate=np.quantile(responses, rejected)))
    sparse = _core.StarSearch(replace(star, components=(only,))).search(pyramid, -np.inf)
    margins = dict(zip(map(tuple, dense.boxes.tolist()), dense.margins, strict=True))
    assert 0 < len(sparse) < len(dense)
    np.testing.assert_array_equal(
        sparse.margins, [margins[tuple(b)] for b in sparse.boxes.tolist()]
    )


def test_screens_from_clutter_drop_many_windows_and_keep_the_good_ones():
    plain = replace(random_star().components[0], scale_prior=())
    star, pixels = replace(random_star(), components=(plain,)), texture(200, 330)
    dense, pyramid = everything(star, pixels)
    least = float(np.quantile(dense.margins, 0.99))
    pruned = pruned_without_data(replace(star, min_margin=least))
    gate_alone = replace(pruned, components=(replace(plain, screen=pruned.components[0].screen),))
    passed = _core.StarSearch(gate_alone).search(pyramid, -np.inf).margins
    assert len(passed) < 0.7 * len(dense)
    assert (passed >= least).sum() >= 0.95 * (dense.margins >= least).sum()


def test_the_finest_octave_is_rigid(instruction_set):
    star, pixels = with_rigid(random_star(first_level=-2)), texture(60, 70)
    found, _ = everything(star, pixels)
    levels = {i: twins.Level(pixels, star, i, quantised=True) for i in range(-2, 2)}
    for i in range(0, len(found), 23):
        component = star.components[found.components[i]]
        level, x, y = root_of(star, component, found.boxes[i])
        assert found.rigid[i] == (level < 0)
        expected = (
            levels[level].response(component.rigid.weights, x, y) + component.rigid.bias
            if level < 0
            else twins.window_margin(star, levels, component, level, x, y)
        )
        assert found.margins[i] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("level", [-2, 0])
def test_a_screen_drops_the_windows_that_its_twin_drops(instruction_set, level):
    pixels, star = texture(90, 200), with_rigid(random_star(first_level=-2, min_cells=11))
    star = replace(star, components=star.components[:1])
    everyone, pyramid = everything(star, pixels)
    places = np.array([root_of(star, star.components[0], box) for box in everyone.boxes])
    own, only = places[:, 0] == level, star.components[0]
    reduced = twins.Level(pixels, star, level, quantised=True)
    reduced.cells = twins.reduce_cells(reduced.cells, star.screen_basis)
    responses = np.array([reduced.response(only.screen.weights, x, y) for _, x, y in places[own]])
    least = float(np.quantile(responses, 0.8))
    rigid = replace(only.rigid, screen_offset=-9 - only.rigid.bias - least)
    only = replace(only, rigid=rigid, screen=replace(only.screen, gate=least))
    star = replace(star, components=(only,))
    kept = set(map(tuple, _core.StarSearch(star).search(pyramid, -9).boxes))
    passed = np.array([tuple(box) in kept for box in everyone.boxes[own]])
    clear = abs(responses - least) > 1e-3
    np.testing.assert_array_equal(passed[clear], responses[clear] > least)


@given(st.integers(0, 80), st.integers(0, 2**31))
def test_rivals_equal_their_twin(count, seed):
    rng = np.random.default_rng(seed)
    corners, labels = rng.uniform(0, 60, (count, 2)), rng.integers(3, size=count)
    boxes = np.hstack([corners, corners + rng.uniform(20, 40, (count, 2))])
    limits, shared, kept = rng.choice([0.2, 0.5, 1], 3), overlaps(boxes, boxes), []
    for i in range(count):
        allowed = np.maximum(limits[labels[kept]], limits[labels[i]])
        if not ((labels[kept] != labels[i]) & (shared[i, kept] > allowed)).any():
            kept.append(i)
    assert _core.suppress_rivals(boxes, labels, limits).tolist() == kept


def test_a_mirrored_component_reads_its_windows_as_the_original_does():
    plain = replace(random_star(features=TRAINED).components[0], scale_prior=())
    found, pyramid = everything(
        replace(random_star(features=TRAINED), components=(plain.mirror_image(),)), texture(60, 80)
    )
    np.testing.assert_allclose(
        partial_margins(plain, *found.window_features(pyramid))[:, -1], found.margins, atol=0.03
    )


def test_match_finds_the_best_window_on_each_object():
    star, pixels = random_star(), texture(120, 160)
    objects = np.array([[10, 10, 50, 60], [90, 60, 160, 120], [0, 0, 2, 100]], np.float32)
    search = _core.StarSearch(star)
    matched = search.match(search.pyramid(pixels), objects, 0.5, 0.0).margins.reshape(3, 2)
    for index, component in enumerate(star.components):
        found, _ = everything(replace(star, components=(component,)), pixels)
        near = overlaps(clipped(found.boxes, (160, 120)), objects) >= 0.5
        surely = near & (overlaps(found.boxes, objects) >= 0.35)
        least, most = (
            np.where(m, found.margins[:, None], -np.inf).max(axis=0) for m in (surely, near)
        )
        assert (least <= matched[:, index]).all() and (matched[:, index] <= most).all()
    assert np.isfinite(matched).tolist() == [[True, True], [True, True], [False, False]]


@pytest.mark.parametrize("mirrored", [False, True])
def test_describe_resamples_the_pyramid(instruction_set, mirrored):
    star = random_star(features=TRAINED, first_level=2)
    star = replace(star, components=(replace(star.components[0], mirrored=mirrored),))
    pixels = texture(90, 120)
    found, pyramid = everything(star, pixels)
    found = found.take(np.arange(0, len(found), 37))
    views = [
        View("cells", size=(4, 5), zoom=1.3),
        View("cells", size=(2, 2), first_channel=32, channels=4),
    ]
    for box, margin, row in zip(
        found.boxes,
        found.margins,
        found.describe(pyramid, [*views, View("aspect"), View("margin")]),
        strict=True,
    ):
        expected, (level, _, _) = [], root_of(star, star.components[0], box)
        for view in views:
            extent = (box[2:] - box[:2]) * view.zoom
            own = np.clip(
                round(2 * np.log2(np.sqrt(extent.prod() / np.prod(view.size)) / 4)),
                level - 2,
                level,
            )
            cells, unit = twins.Level(pixels, star, own, quantised=True).cells, TRAINED.unit(own)
            origin = ((box[:2] + box[2:]) / 2 - extent / 2) / unit + star.padding
            columns, rows = map(
                twins.area_weights,
                cells.shape[1::-1],
                view.size,
                origin,
                extent / unit / view.size,
                strict=False,
            )
            grid = twins.resample(cells, rows, columns)
            expected.append(
                (mirror_cells(grid) if mirrored else grid)[..., view.first_channel :][
                    ..., : view.channels
                ].ravel()
            )
        np.testing.assert_allclose(row[:-2], np.concatenate(expected), atol=1e-3)
        np.testing.assert_allclose(row[-2:], [np.log2(3 / 4), margin], atol=1e-5)


@given(
    st.integers(1, 150),
    st.floats(0, 1),
    st.sampled_from([0.2, 0.5, 0.8, 1]),
    st.sampled_from([0.5, 1]),
    st.integers(0, 2**31),
)
def test_suppression_equals_its_twin(count, overlap, cover, voting, seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 250, (count, 2))
    boxes = np.hstack([corners, corners + rng.lognormal(3.5, 0.7, (count, 2))])
    margins, rule = rng.normal(size=count), Suppression(overlap, cover, voting)
    kept, moved = _core.postprocess(boxes, margins, np.zeros(count), (300, 280), 1, (2, -1), rule)
    scores = expit(2 * margins - 1)
    expected, expected_boxes = twins.suppress(clipped(boxes, (300, 280)), scores, rule)
    assert kept.tolist() == expected
    np.testing.assert_allclose(moved, expected_boxes, atol=1e-3)


@given(st.integers(0, 60), st.integers(0, 60), st.integers(0, 2**31))
def test_the_nearest_box_equals_its_twin(count, others, seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(-50, 250, (count + others, 2))
    boxes = np.hstack([corners, corners + rng.lognormal(3, 1, corners.shape).round()])
    first, second, crowd = boxes[:count], boxes[count:], rng.random(others) < 0.2
    shared = np.hstack([np.zeros((count, 1)), overlaps(first, second, crowd)])
    overlap, index = _core.nearest(first, second, crowd)
    np.testing.assert_allclose(overlap, shared.max(axis=1))
    np.testing.assert_array_equal(index, shared.argmax(axis=1) - 1)


def test_offsets():
    boxes = np.array([[0, 0, 10, 20], [5, 0, 25, 10]])
    offsets = _core.box_offsets(boxes, boxes[::-1], [False, True])
    np.testing.assert_allclose(offsets, [[0.5, 0, 1.5, -0.5], [0.75, 0, 0.25, 1]])
    np.testing.assert_allclose(_core.apply_offsets(boxes, offsets, [False, True]), boxes[::-1])


@pytest.mark.parametrize("exhaustive", [False, True])
def test_tiles_change_no_result(instruction_set, detector, figures, exhaustive):
    mosaic = np.vstack([np.hstack([figures[1][i + j].image for j in (0, 1)]) for i in (0, 2)])[
        3:, 5:
    ]
    linear = detector_of(random_star(scale_radius=1, min_margin=0.3))
    wide = detector_of(random_star(max_shift=10, min_margin=0.3))
    (family,) = detector.families_
    features = replace(family.star.features, shrink=1)
    shrunk = pw.Detector.of([replace(family, star=replace(family.star, features=features))])
    for model in (detector, linear, wide, shrunk):
        whole, tiled = (
            _core.Detector(model.families_).detect(
                mosaic, DetectOptions(threshold=0, exhaustive=exhaustive), tile_cells=cells
            )[0]
            for cells in (10**8, 12_000 if exhaustive else 3000)
        )
        assert len(whole["boxes"]) > 10
        assert_same_detections(pw.Detections(**whole), pw.Detections(**tiled))


def test_threads_change_no_result(detector, figures):
    results = []
    for threads in (1, 2, 5):  # With five, the images are described in strips.
        pw.set_threads(threads)
        results.append(detector.detect(figures[1][0].image, threshold=0))
    for pair in itertools.pairwise(results):
        assert_same_detections(*pair)


@pytest.mark.parametrize("shape", [(1, 1), (2, 500), (500, 2), (20, 20)])
def test_an_image_smaller_than_the_window_holds_nothing(detector, shape):
    for model in (detector, detector_of(random_star())):
        assert len(model.detect(texture(*shape), threshold=0)) == 0
