"""From margins to probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from partwise._util.arrays import Array

_LEAST_SLOPE = 0.1


def fit_sigmoid(margins: Array, positive: Array) -> tuple[float, float]:
    """Slope and intercept of Platt's scaling. Its softened targets keep few examples modest."""
    hits = int(positive.sum())
    targets = np.where(positive, (hits + 1) / (hits + 2), 1 / (len(positive) - hits + 2))

    def loss(line: Array) -> tuple[float, Array]:
        logits = line[0] * margins + line[1]
        errors = expit(logits) - targets
        value = np.logaddexp(0, logits).sum() - targets @ logits
        return value, np.array([errors @ margins, errors.sum()])

    fitted = minimize(loss, [2.0, 0.0], jac=True, bounds=[(_LEAST_SLOPE, 50), (-50, 50)])
    return float(fitted.x[0]), float(fitted.x[1])
