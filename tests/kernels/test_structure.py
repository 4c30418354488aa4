import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import partwise as pw
import twins
from partwise import _core
from partwise.models.types import KernelTerm

BASES = ["linear", "polynomial", "rbf"]
terms = st.builds(
    KernelTerm, st.integers(1, 40), st.sampled_from(BASES), st.floats(0, 1), st.floats(0, 2)
)


def objects(count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((count, 3, 2, 5)), rng.random((count, 4, 7)), rng.random((count, 4, 3))


@given(st.lists(terms, min_size=1, max_size=4), st.integers(1, 110), st.integers(1, 140))
def test_gram_equals_its_twin(instruction_set, terms, rows, columns):
    rng, size = np.random.default_rng(rows), sum(term.size for term in terms)
    first, second = rng.random((rows, size), np.float32), rng.random((columns, size), np.float32)
    np.testing.assert_allclose(
        _core.StructureKernel(terms, second)(first),
        twins.gram(terms, first, second),
        rtol=1e-4,
        atol=1e-6,
    )
    np.testing.assert_allclose(
        _core.StructureKernel(terms, second, shorts=True)(first),
        twins.gram(terms, first, second),
        rtol=3e-3,
        atol=3e-4,
    )


@pytest.mark.parametrize("base", BASES)
def test_it_is_the_papers_equation_5(base):
    a, b, weights = objects(3), objects(4, 1), [0.1, 0.2, 0.3, 0.4]

    def k(f, g):
        f, g = f.ravel(), g.ravel()
        return {"linear": f @ g, "polynomial": (f @ g + 1) ** 2, "rbf": np.exp(-(f - g) @ (f - g))}[
            base
        ]

    expected = [
        [
            k(root, other_root)
            + sum(w * k(p, q) for w, p, q in zip(weights, parts, other_parts, strict=True))
            + 0.1 * np.exp(-((layout - other_layout) ** 2).sum(axis=1)).sum()
            for other_root, other_parts, other_layout in zip(*b, strict=True)
        ]
        for root, parts, layout in zip(*a, strict=True)
    ]
    found = pw.kernels.structure(a, b, base=base, part_weights=weights, gamma=1, layout_gamma=1)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@given(st.sampled_from(BASES), st.integers(1, 40))
def test_it_is_positive_semi_definite(base, count):
    values = np.linalg.eigvalsh(pw.kernels.structure(objects(count, count), base=base))
    assert values[0] > -1e-5 * values[-1]


def test_bandwidths_follow_the_data():
    roots, parts, layouts = objects(30)
    gram = pw.kernels.structure((roots, parts, layouts))
    np.testing.assert_allclose(
        pw.kernels.structure((100 * roots + 1e4, parts / 50, 7 * layouts)), gram, atol=1e-3
    )
    assert 0.1 < np.median(gram) / gram[0, 0] < 0.3


def test_it_works_in_a_pipeline():
    roots, parts, layouts = objects(60)
    labels = np.arange(60) % 2
    parts[labels == 1, 2] += 1
    pipeline = make_pipeline(pw.kernels.StructureKernel(), SVC(kernel="precomputed"))
    assert (
        cross_val_score(pipeline, list(zip(roots, parts, layouts, strict=True)), labels).mean()
        > 0.9
    )


def test_bad_objects_are_explained():
    roots, parts, layouts = objects(3)
    for call, message in [
        (lambda: pw.kernels.structure((roots, parts[:2], layouts)), "their shapes are"),
        (lambda: pw.kernels.structure((roots * np.nan, parts, layouts)), "NaN"),
        (lambda: pw.kernels.structure(roots, objects(3)), r"have \[30\] values"),
        (lambda: pw.kernels.structure(objects(3), base="cubic"), "base is 'cubic'"),
        (lambda: pw.kernels.structure(objects(3), part_weights=[1, 2]), "2 values for 4 parts"),
    ]:
        with pytest.raises(pw.PartwiseError, match=message):
            call()
