from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import partwise as pw
from partwise.classification.structure.cutouts import Cutout
from partwise.classification.structure.part_weights import ascend, onto_simplex
from partwise.models.types import KernelTerm
from partwise.parts.initialisation import choose_regions
from support import shapes


@given(st.integers(3, 6), st.floats(0.4, 2.5), st.integers(0, 999))
def test_parts_are_symmetric_and_cover_about_four_fifths(count, aspect, seed):
    regions = np.array(
        choose_regions(np.random.default_rng(seed).random((12, 12)), count, aspect, 0.8, True)
    )
    mirrored = regions[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]
    assert len(regions) == count
    assert sorted(regions.round(6).tolist()) == sorted(mirrored.round(6).tolist())
    assert (regions[:, 2:] - regions[:, :2]).prod(axis=1).sum() == pytest.approx(0.8, abs=0.15)


def test_the_ascent_favours_the_telling_part_and_stays_on_the_simplex():
    rng, positive = np.random.default_rng(0), np.arange(200) < 30
    vectors = rng.normal(size=(3, 200, 4)).astype(np.float32)
    vectors[1, positive] *= 0.1
    path = np.array(
        list(islice(ascend([KernelTerm(4, "rbf", 0.2)] * 3, vectors, positive, rng), 8))
    )
    np.testing.assert_allclose(path.sum(axis=1), 1)
    assert path.min() >= 0 and 0.4 < path[0, 1] < path[2, 1] < path[-1, 1]
    np.testing.assert_allclose(onto_simplex(np.array([0.9, 0.5, -0.3])), [0.7, 0.3, 0])


def test_placing_by_the_kernel_never_lowers_its_value():
    images, labels = shapes(8, names=("disc", "background"))
    (recogniser,) = pw.StructureKernelClassifier().fit(images, labels).state_.recognisers
    cutouts = [Cutout.of(image) for image in shapes(5, seed=50)[0]]
    by_filters, by_kernel = (
        np.concatenate([one.recognise(cutout).margins for cutout in cutouts])
        for one in (replace(recogniser, placed_by_kernel=flag) for flag in (False, True))
    )
    assert (by_kernel > by_filters - 0.01).all() and (by_kernel - by_filters).mean() > 0.01


@pytest.mark.parametrize("cluster_by", ["shape", "appearance"])
def test_components_are_separate_models(cluster_by):
    images, labels = shapes(12, names=("disc", "wedge", "background"))
    labels = ["background" if label == "background" else "thing" for label in labels]
    model = pw.StructureKernelClassifier(components=2, cluster_by=cluster_by).fit(images, labels)
    roots = {one.star.components[0].root.shape for one in model.state_.recognisers}
    assert len(model.state_.recognisers) == 2 and (len(roots) == 2 or cluster_by == "appearance")
    assert model.validation_.accuracy > 0.9
