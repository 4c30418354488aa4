"""Classifiers with more examples than get coefficients."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import partwise as pw
from partwise.learning import landmarks
from partwise.learning.one_against_rest import CentredSum
from support import shapes


@pytest.fixture
def twelve(monkeypatch):
    monkeypatch.setattr(landmarks, "_LANDMARKS", 12)
    monkeypatch.setattr(landmarks, "_BATCH", 5)


@given(st.lists(st.integers(1, 9000), min_size=2, max_size=40), st.integers(0, 99))
def test_every_class_has_landmarks(sizes, seed):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    chosen = landmarks.choose_landmarks(codes, rng)
    if len(codes) <= 5000:
        assert chosen is None
    else:
        assert len(np.unique(chosen)) == 5000
        assert (np.bincount(codes[chosen]) >= np.minimum(sizes, 10)).all()


def test_it_equals_ridge_regression_on_the_landmarks_features(twelve):
    rng = np.random.default_rng(0)
    points, folds = rng.normal(size=(90, 3)), np.arange(90) % 5
    codes, chosen = points.argmax(axis=1), np.arange(0, 84, 7)

    def values_of(indices):
        pair = points[indices], points[chosen]
        return [rbf_kernel(*pair).astype(np.float32), (pair[0] @ pair[1].T).astype(np.float32)]

    kernel = CentredSum(values_of(chosen), [3.0, 1.0])
    fitted = landmarks.fit_on_landmarks(kernel, chosen, values_of, codes, folds, 2.0)

    rows = kernel.rows(values_of(np.arange(90))).astype(float)
    root = np.linalg.cholesky(kernel.gram + 1e-3 * np.eye(12))
    features = np.column_stack([np.linalg.solve(root, rows.T).T, np.ones(90)])

    def expected(used):
        own, targets = features[used], 2 * np.eye(3)[codes[used]] - 1
        return features @ np.linalg.solve(own.T @ own + np.eye(13) / 4, own.T @ targets)

    pairs = zip(values_of(np.arange(90)), fitted.coefficients, strict=True)
    margins = sum(values @ weights.T for values, weights in pairs) + fitted.intercepts
    np.testing.assert_allclose(margins, expected(folds >= 0), atol=5e-3)
    for k in range(5):
        np.testing.assert_allclose(
            fitted.margins[folds == k], expected(folds != k)[folds == k], atol=5e-3
        )


def coarse(image):
    return pw.hog(image).astype(np.float32)


@pytest.mark.parametrize(
    "model",
    [
        pw.PyramidMatchClassifier(words=32),
        pw.PyramidMatchClassifier(words=32, backbone=coarse),
        pw.StructureKernelClassifier("root", backbone=coarse),
        *(pw.ObjectToClassClassifier(k, objects=8) for k in ("both", "pooled", "naive-bayes")),
    ],
    ids=range(6),
)
def test_images_are_learned_explained_and_saved(twelve, model, tmp_path):
    (images, labels), test = shapes(10), shapes(4, seed=100)
    model = clone(model).fit(images, labels)
    assert model.score(*test) > 0.75 and model.validation_.accuracy > 0.7
    model.save(tmp_path / "model")
    copy = pw.load(tmp_path / "model", backbone=model.backbone)
    np.testing.assert_array_equal(copy.margins(test[0]), model.margins(test[0]))
    last = copy.common_.landmarks[-1]
    (verdict,) = copy.explain([images[last]])
    assert sum(verdict.terms.values()) == pytest.approx(verdict.margin, abs=1e-3)
    if not isinstance(model, pw.ObjectToClassClassifier):
        assert (verdict.matches[0].number, verdict.matches[0].label) == (last, labels[last])


def test_sets_are_learned_and_a_bad_one_is_named(twelve):
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    sets = [rng.normal(0, 1 + 2 * label, (8, 2)) for label in labels]
    model = pw.PyramidMatchClassifier().fit(sets[:400], labels[:400])
    assert model.state_.pyramid_match.coefficients.shape == (2, 12)
    assert model.score(sets[400:], labels[400:]) > 0.95
    with pytest.raises(pw.PartwiseError, match="set 399 holds NaN"):
        model.fit([*sets[:399], [[0, np.nan]]], labels[:400])
