import numpy as np
import pytest
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

import partwise as pw
from partwise import _core
from partwise.learning.calibration import fit_sigmoid
from partwise.learning.reduction import principal_axes
from partwise.learning.svm import SolverOptions, fit_svm


def test_linear_svm_equals_liblinear(instruction_set):
    rng = np.random.default_rng(0)
    labels = np.where(np.arange(300) < 80, 1, -1)
    cells = (rng.integers(0, 90, (300, 157)) + 4 * (labels[:, None] > 0)).astype(np.uint8)
    extras, costs = rng.normal(size=(300, 3)), np.where(labels > 0, 0.4, 0.2)
    svm = _core.fit_linear_svm(
        cells, extras, np.zeros(300), labels, costs, np.zeros(300), SolverOptions(1e-4, 2.0)
    )
    centred = np.hstack([(cells - np.average(cells, axis=0, weights=costs)) / 127, extras])
    library = LinearSVC(loss="hinge", intercept_scaling=2, tol=1e-7, max_iter=10**6).fit(
        centred, labels, costs
    )
    np.testing.assert_allclose(svm.margins, library.decision_function(centred), atol=5e-3)
    np.testing.assert_allclose(
        svm.margins,
        cells / 127 @ svm.cell_weights + extras @ svm.extra_weights + svm.bias,
        atol=1e-3,
    )
    hurried = SolverOptions(1e-4, 2.0, max_passes=2)
    unfinished = _core.fit_linear_svm(cells, extras, 0 * costs, labels, costs, 0 * costs, hurried)
    assert svm.converged and not unfinished.converged


def test_kernel_svm_equals_liblinear(instruction_set):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, 4))
    positive = np.linalg.norm(points, axis=1) + rng.normal(0, 0.2, 300) < 1.8
    gram, used = rbf_kernel(points, gamma=0.5).astype(np.float32), np.arange(300) < 240
    svm = fit_svm(gram, positive, 2.0 * used, tolerance=1e-4)
    # A constant in the kernel is the regularised intercept, so this factor poses the same problem.
    factor = np.linalg.cholesky(gram + 1.0 + 1e-5 * np.eye(300))
    library = LinearSVC(C=2, loss="hinge", fit_intercept=False, tol=1e-7, max_iter=10**6)
    library.fit(factor[used], positive[used])
    np.testing.assert_allclose(svm.margins, library.decision_function(factor), atol=5e-3)
    np.testing.assert_allclose(svm.margins, (gram + 1) @ svm.coefficients, atol=1e-3)
    warm = fit_svm(
        gram, positive, 2.0 * used, fit_svm(gram, positive, np.ones(300)).coefficients, 1e-4
    )
    np.testing.assert_allclose(warm.margins, svm.margins, atol=5e-3)
    assert not warm.coefficients[~used].any()


def test_a_solver_that_runs_out_of_passes_says_so():
    points = np.random.default_rng(0).normal(size=(200, 2))
    gram = (points @ points.T).astype(np.float32)
    with pytest.warns(pw.PartwiseWarning, match="ran out of passes"):
        fit_svm(gram, np.arange(200) % 2 == 0, np.full(200, 1e6))


def test_the_sigmoid_recovers_known_odds():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=20_000)
    assert fit_sigmoid(margins, rng.random(20_000) < expit(3 * margins - 1)) == pytest.approx(
        (3, -1), abs=0.1
    )


def test_principal_axes_keep_the_variance_that_pca_keeps():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(400, 200)) / np.arange(1, 201) + 5).astype(np.float32)
    axes = principal_axes(rows, 20, rng)
    np.testing.assert_allclose(axes @ axes.T, np.eye(20), atol=1e-4)
    assert (rows @ axes.T).var(axis=0, ddof=1).sum() > 0.999 * PCA(20).fit(
        rows
    ).explained_variance_.sum()
