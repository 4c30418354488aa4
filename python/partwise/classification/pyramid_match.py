"""Classifying images, or any sets of points, with the pyramid match kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise.classification.base import Labelled
from partwise.classification.gram_classifier import GramClassifier
from partwise.classification.terms.base import GramTerm
from partwise.classification.terms.pyramid_match import PyramidMatchGram
from partwise.errors import PartwiseError, require_choice
from partwise.learning.bins import BinOptions


@dataclass(eq=False, repr=False, kw_only=True)
class PyramidMatchClassifier(GramClassifier, BinOptions):
    """One SVM for each class over the pyramid match kernel.

    Parameters
    ----------
    bins, grids, levels, finest, words : as for `pw.kernels.PyramidMatchKernel`. For images, "auto"
        is the spatial pyramid.
    inputs : "images", which are described by dense patches of HOG, or your own "sets" of points x
        dimensions. "auto" takes plain arrays for sets, unless they have colour channels, or all are
        at least 16 x 16 and hold what an image may hold, without being alike in width alone.
    C : the SVM's cost; by default it is chosen by cross-validation.
    backbone : "mobilenet", "dinov2", an .onnx file, a Hugging Face name or folder, or a callable
        from an image to a feature map.
    channels : "bgr" for arrays from OpenCV.

    >>> rng = np.random.default_rng(0)
    >>> sets = [rng.normal(0, spread, (rng.integers(20, 40), 2)) for spread in [1, 3] * 10]
    >>> PyramidMatchClassifier().fit(sets[2:], ["tight", "wide"] * 9).predict(sets[:2]).tolist()
    ['tight', 'wide']
    """

    KIND = "pyramid-match"
    inputs: str = "auto"

    def _are_images(self, inputs: Sequence[Any]) -> bool:
        require_choice("inputs", self.inputs, ("auto", "images", "sets"))
        if self.inputs == "auto":
            return self.backbone is not None or not _are_sets(inputs)
        if self.inputs == "sets" and self.backbone is not None:
            raise PartwiseError("a backbone takes images, not sets; leave one of them out")
        return self.inputs == "images"

    def _gram_terms(self, data: Labelled, rng: np.random.Generator) -> list[GramTerm]:
        return [PyramidMatchGram(data.inputs, data.are_images, self, rng)]


def _are_sets(inputs: Sequence[Any]) -> bool:
    if not all(isinstance(one, list | tuple) or getattr(one, "ndim", 3) < 3 for one in inputs):
        return False
    if not all(
        isinstance(one, np.ndarray) and one.ndim == 2 and min(one.shape) >= 16 for one in inputs
    ):
        return True
    heights, widths = (set(sides) for sides in zip(*(one.shape for one in inputs), strict=True))
    pixels = all(
        one.dtype.kind == "u" or (one.dtype.kind == "f" and 0 <= one.min() <= one.max() <= 1)
        for one in inputs
    )
    return not pixels or (len(widths) == 1 < len(heights))
