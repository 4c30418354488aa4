"""The pyramid match kernel in a scikit-learn pipeline: digits as sets of inked points."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import partwise as pw

digits = load_digits()
sets = [np.argwhere(image > 7) for image in digits.images[:600]]

pipeline = make_pipeline(pw.kernels.PyramidMatchKernel(finest=1), SVC(kernel="precomputed"))
search = GridSearchCV(pipeline, {"svc__C": [1, 10]}, cv=3).fit(sets, digits.target[:600])
print(f"accuracy {search.best_score_:.2f} with {search.best_params_}")
