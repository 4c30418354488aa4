"""Class labels, by scikit-learn's conventions."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from partwise._util.arrays import Array
from partwise.errors import PartwiseError, counted


def as_labels(y: ArrayLike | None, count: int, noun: str) -> Array:
    """One for each of `count` things. They may come as a column."""
    try:
        labels = np.asarray(y)
    except ValueError:
        raise PartwiseError(f"each {noun} needs just one label") from None
    if not count or labels.shape not in ((count,), (count, 1)):
        given = counted(labels.size, "label") if y is not None else "no labels"
        raise PartwiseError(f"there are {counted(count, noun)} but {given}; each needs one")
    labels = column_or_1d(labels, warn=True)
    if labels.dtype == object:  # As from pandas.
        kinds = {isinstance(label, str) for label in labels}
        labels = np.array(labels.tolist()) if len(kinds) == 1 else labels
    missing = labels.dtype == object or (labels.dtype.kind == "f" and not np.isfinite(labels).all())
    if missing or (labels.dtype.kind in "fc" and (labels != np.rint(labels)).any()):
        raise PartwiseError(
            "Unknown label type: labels must be all names or all whole numbers, with none missing "
            "and none continuous"
        )
    return labels
