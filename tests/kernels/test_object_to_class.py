import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import partwise as pw

METRICS = {"euclidean": "sqeuclidean", "manhattan": "cityblock"}
metrics = st.sampled_from(list(METRICS))


def by_definition(query, references, labels, variant, metric, k, m):
    """One sample in one block."""
    distances = cdist([query], references, METRICS[metric])[0]
    order = np.argsort(distances)
    nearest = np.array([distances[labels == c].min() for c in np.unique(labels)])
    if variant == "locality" and k < len(order):
        return np.where(np.isin(np.unique(labels), labels[order[:k]]), nearest, distances[order[k]])
    if variant == "class-locality" and m < len(nearest):
        return np.where(nearest.argsort().argsort() < m, nearest, np.sort(nearest)[m])
    return nearest


@given(
    st.sampled_from(["nearest", "locality", "class-locality"]),
    metrics,
    st.integers(8, 110),
    st.integers(1, 40),
    st.integers(1, 12),
    st.integers(1, 5),
)
def test_distances_equal_the_definition(instruction_set, variant, metric, count, size, k, m):
    rng = np.random.default_rng(count)
    samples, queries = rng.normal(50, 1, (count, 2, size)), rng.normal(50, 1, (3, 2, size))
    labels = rng.permutation(np.r_[np.arange(8) % 4, rng.integers(3, size=count - 8)])
    transformer = pw.ObjectToClass(variant, metric=metric, k=k, m=m)
    left_out = transformer.fit_transform(samples, labels).reshape(count, 2, 4)
    for i in range(0, count, 7):
        others = np.arange(count) != i
        expected = by_definition(
            samples[i, 1], samples[others, 1], labels[others], variant, metric, k, m
        )
        np.testing.assert_allclose(left_out[i, 1], expected, rtol=3e-4, atol=1e-3)
    expected = [
        [by_definition(q[b], samples[:, b], labels, variant, metric, k, m) for b in (0, 1)]
        for q in queries
    ]
    np.testing.assert_allclose(
        transformer.transform(queries), np.reshape(expected, (3, 8)), rtol=3e-4, atol=1e-3
    )


@pytest.mark.parametrize("metric", METRICS)
def test_a_sample_is_left_out_of_its_anchor(metric):
    samples, labels = np.random.default_rng(0).normal(size=(12, 5)), np.arange(12) % 3
    found = pw.ObjectToClass("anchors", metric=metric, anchors=1).fit_transform(samples, labels)
    for i, sample in enumerate(samples):
        means = [samples[(labels == c) & (np.arange(12) != i)].mean(axis=0) for c in range(3)]
        np.testing.assert_allclose(found[i], cdist([sample], means, METRICS[metric])[0], rtol=3e-4)
    many = pw.ObjectToClass("anchors", metric=metric, anchors=99).fit_transform(samples, labels)
    np.testing.assert_allclose(
        many, pw.ObjectToClass(metric=metric).fit_transform(samples, labels), atol=1e-4
    )


def test_anchors_are_cluster_means():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(200, 2)) + np.repeat([[0, 0], [30, 0]], 100, axis=0)
    fitted = pw.ObjectToClass("anchors", anchors=2).fit(samples, np.zeros(200))
    assert fitted.transform([samples[:100].mean(axis=0), samples[100:].mean(axis=0)]).max() < 0.1


def test_a_class_of_one_is_as_far_as_the_farthest():
    found = pw.ObjectToClass().fit_transform(
        [[0.0], [2], [3], [5], [9]], ["one", "a", "a", "b", "b"]
    )
    np.testing.assert_allclose(found[0], [4, 25, 25], atol=1e-4)


def test_the_kernels_are_products_of_distances():
    rng = np.random.default_rng(0)
    a, b, labels = rng.random((4, 3, 6)), rng.random((9, 3, 6)), np.arange(9) % 3
    transformer = pw.ObjectToClass()
    right, left = transformer.fit_transform(b, labels), transformer.transform(a)
    np.testing.assert_allclose(pw.kernels.object_to_class(a, b, labels), left @ right.T, rtol=1e-4)
    np.testing.assert_allclose(pw.kernels.object_to_class(b, b, labels), right @ right.T, rtol=1e-4)
    left, right = (vectors.reshape(-1, 3, 3).sum(axis=1) for vectors in (left, right))
    np.testing.assert_allclose(
        pw.kernels.object_to_class(a, b, labels, pooled=True), left @ right.T, rtol=1e-4
    )
    assert pw.kernels.object_to_class(a, b).shape == (4, 9)


def test_it_works_in_a_pipeline():
    labels = np.arange(60) % 3
    samples = np.random.default_rng(0).normal(labels[:, None, None], 1, (60, 4, 5))
    pipeline = make_pipeline(pw.kernels.ObjectToClassKernel(), SVC(kernel="precomputed"))
    assert cross_val_score(pipeline, samples, labels).mean() > 0.85


def test_bad_input_is_explained():
    samples = np.ones((4, 2, 3))
    for call, message in [
        (lambda: pw.ObjectToClass().fit(samples, [0, 1]), "4 samples but 2 labels"),
        (lambda: pw.ObjectToClass().fit(samples * np.nan), "NaN"),
        (lambda: pw.ObjectToClass().fit(samples).transform(samples[:, :1]), r"not \(2, 3\)"),
        (lambda: pw.ObjectToClass(k=0).fit(samples), "k is 0"),
        (lambda: pw.ObjectToClass(metric="cosine").fit(samples), "metric is 'cosine'"),
    ]:
        with pytest.raises(pw.PartwiseError, match=message):
            call()
