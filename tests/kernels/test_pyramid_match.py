import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import partwise as pw
from partwise.kernels import PyramidMatchKernel, pyramid_match

KINDS = ["uniform", "vocabulary", "spatial"]


def random_sets(count, dimensions, seed=0, most=40):
    """Of unequal sizes, clustered, and with repeated points."""
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(dimensions).random((6, dimensions))
    sets = [
        centres[rng.integers(6, size=n)] + rng.normal(0, 0.01, (n, dimensions))
        for n in rng.integers(1, most, count)
    ]
    return [np.vstack([points, points[:2]]).clip(0, 1).astype(np.float32) for points in sets]


def bins_of(layout, grid, point):
    """The point's bin and its worth at each level, from fine to coarse."""
    if layout.kind == "uniform":
        cells = [tuple((point - grid) // (layout.finest * 2**i)) for i in range(layout.levels)]
        return [(cell, 2.0**-i) for i, cell in enumerate([*cells, "all"])]
    if layout.kind == "spatial":
        word = cdist([point[:-2]], grid).argmin()
        sides = 2 ** np.arange(layout.levels)[::-1]
        return [
            ((word, *np.minimum(point[-2:] * side // 1, side - 1)), side / sides[0])
            for side in sides
        ]
    nodes = [0]
    for _ in range(layout.levels):
        nodes.append(10 * nodes[-1] + 1 + cdist([point], grid[10 * nodes[-1] :][:10]).argmin())
    return list(zip(nodes, np.cumsum(layout.gains), strict=True))[::-1]


def by_definition(layout, sets, references):
    def pyramid(points, grid):
        return [
            Counter(level)
            for level in zip(*(bins_of(layout, grid, p) for p in points), strict=True)
        ]

    def raw(y, z):
        matches = [0, *((a & b).total() for a, b in zip(y, z, strict=True))]
        return np.diff(matches) @ [next(iter(level))[1] for level in y]

    grams = []
    for grid in layout.grids:
        ys, zs = ([pyramid(points, grid) for points in group] for group in (sets, references))
        grams.append([[raw(y, z) / np.sqrt(raw(y, y) * raw(z, z)) for z in zs] for y in ys])
    return np.mean(grams, axis=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "dimensions", "most"), [(40, 5, 30), (3, 70, 30), (8, 4, 2500)])
def test_it_equals_the_definition(instruction_set, kind, count, dimensions, most):
    references, sets = random_sets(count, dimensions, 0, most), random_sets(3, dimensions, 1, most)
    if kind != "spatial":
        sets[0] = np.vstack([sets[0], sets[0][:3] + 0.6, sets[0][:3] - 50])
    kernel = PyramidMatchKernel(kind, grids=1 + (most < 99), words=19, levels=2).fit(references)
    np.testing.assert_allclose(
        kernel.transform(sets),
        by_definition(kernel.layout_, sets, references),
        atol=2e-3 * (most > 99) + 1e-5,
    )


@given(st.sampled_from(KINDS), st.integers(1, 25), st.integers(3, 9), st.integers(0, 999))
def test_it_is_positive_semi_definite_and_ignores_order(kind, count, dimensions, seed):
    sets, rng = random_sets(count, dimensions, seed), np.random.default_rng(seed)
    kernel = PyramidMatchKernel(kind, words=9)
    gram = kernel.fit_transform(sets)
    np.testing.assert_allclose(np.diag(gram), 1, atol=1e-5)
    np.testing.assert_allclose(gram, gram.T, atol=1e-5)
    assert np.linalg.eigvalsh(gram)[0] > -1e-5
    np.testing.assert_array_equal(
        kernel.transform([rng.permutation(points) for points in sets]), gram
    )


@pytest.mark.parametrize("kind", KINDS)
def test_odd_sets(kind):
    sets = [[], [[0.5, 0.2, 0.2]], [[0.5, 0.9, 0.1]] * 7, np.zeros((0, 3)), [[0.5, 0.2, 0.2]]]
    gram = pyramid_match(sets, bins=kind)
    assert not gram[[0, 3]].any()
    assert gram[1, 4] == pytest.approx(1) and gram[2, 2] == pytest.approx(1) and gram[1, 2] < 0.5
    assert pyramid_match([[[0.5] * 3]], [[[0.5] * 3]], bins=kind)[0, 0] == pytest.approx(1)


def test_bad_sets_are_named():
    good = [[1.0, 2.0]]
    for sets, message in [
        ([good, [[1, np.nan]]], "set 1 holds NaN"),
        ([good, [], [[1, 2, 3]]], "set 2 has 3 dimensions, but the others have 2"),
        ([good, [[1, 2], [3]]], "set 1 is not an array"),
        ([[], []], "all the sets are empty"),
    ]:
        with pytest.raises(pw.PartwiseError, match=message):
            pyramid_match(sets)
    with pytest.raises(pw.PartwiseError, match="set 0 has 1 dimensions"):
        pyramid_match([[[1]]], [good])


def test_nearest_sets_and_pickling():
    sets = random_sets(30, 4)
    kernel = pickle.loads(pickle.dumps(PyramidMatchKernel().fit(sets)))
    indices, values = kernel.nearest([sets[7] + 1e-4, sets[20]], 3)
    assert indices[:, 0].tolist() == [7, 20]
    assert (np.diff(values) <= 0).all()


def test_the_implied_matching_is_near_the_best():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 1000, (60, 2))
    order = rng.permutation(60)[:40]
    b = a[order] + rng.normal(0, 1, (40, 2))
    pairs, cost = PyramidMatchKernel(finest=2).fit([a, b]).matching(a, b)
    distances = cdist(a, b, "cityblock")
    assert len(set(pairs[:, 0])) == len(set(pairs[:, 1])) == 40
    assert cost == pytest.approx(distances[*pairs.T].sum(), rel=1e-4)
    assert cost >= distances[linear_sum_assignment(distances)].sum() - 1e-2
    assert (order[pairs[:, 1]] == pairs[:, 0]).mean() > 0.9
    assert PyramidMatchKernel().fit([a]).matching(a, []).pairs.shape == (0, 2)


def test_it_works_in_a_pipeline():
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    sets = [rng.normal(0, 1 + label, (rng.integers(30, 60), 2)) for label in labels]
    assert (
        cross_val_score(
            make_pipeline(PyramidMatchKernel(), SVC(kernel="precomputed")), sets, labels
        ).mean()
        > 0.9
    )
