"""Classifying images, or any sets of points, with the pyramid match kernel."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise import _core
from partwise.arrays import Array, Floats
from partwise.classification.base import Labelled
from partwise.classification.descriptors import Descriptors, fit_descriptors
from partwise.classification.gram_classifier import GramClassifier
from partwise.classification.patches import sample_images
from partwise.classification.whole_image import WholeImageTerm
from partwise.errors import PartwiseError, require_choice
from partwise.learning.bins import BinLayout, as_sets, fit_bins
from partwise.learning.one_against_rest import Draft
from partwise.progress import track
from partwise.runtime import map_batched, map_in_order
from partwise.seeds import RandomState


@dataclass(frozen=True, eq=False)
class PyramidMatchTerm:
    descriptors: Descriptors | None
    layout: BinLayout
    paths: Array
    """Of all the training sets, step by step: uint32, deflated."""
    set_ends: Array
    coefficients: Floats

    def __post_init__(self) -> None:
        if self.set_ends.dtype.kind != "i" or (np.diff(self.set_ends, prepend=0) < 0).any():
            raise ValueError("the sets' ends are not in order")

    def similarities(self) -> Callable[[Sequence[Any]], Array]:
        bins = self.layout.build()
        try:
            content = zlib.decompress(self.paths.tobytes())
        except zlib.error as error:
            raise ValueError(error) from None
        paths = np.frombuffer(content, np.uint32).reshape(-1, self.set_ends[-1]).T
        index = _core.PyramidMatch(bins, np.split(paths, self.set_ends[:-1]))
        locate = _locator(self.descriptors, self.layout)
        return lambda inputs: index(locate(inputs))

    def scorer(self) -> Callable[[Sequence[Any]], Array]:
        similarities = self.similarities()
        return lambda inputs: _core.dot_products(similarities(inputs), self.coefficients)


@dataclass(frozen=True, eq=False)
class PyramidMatchState:
    intercepts: Floats
    pyramid_match: PyramidMatchTerm
    whole_image: WholeImageTerm | None = None


class PyramidMatchClassifier(GramClassifier):
    """One SVM for each class over the pyramid match kernel.

    Parameters
    ----------
    bins, grids, levels, finest, words : as for `pw.kernels.PyramidMatchKernel`. For images, "auto"
        is the spatial pyramid.
    inputs : "images", which are described by dense patches of HOG, or your own "sets" of points x
        dimensions. "auto" takes plain arrays for sets, unless they have colour channels, or all are
        at least 16 x 16 and hold what an image may hold, without being alike in width alone.
    C : the SVM's cost; by default it is chosen by cross-validation.
    backbone : a Hugging Face name or folder, or a callable from an image to a feature map.
    channels : "bgr" for arrays from OpenCV.

    >>> rng = np.random.default_rng(0)
    >>> sets = [rng.normal(0, spread, (rng.integers(20, 40), 2)) for spread in [1, 3] * 10]
    >>> PyramidMatchClassifier().fit(sets[2:], ["tight", "wide"] * 9).predict(sets[:2]).tolist()
    ['tight', 'wide']
    """

    KIND = "pyramid-match"
    State = PyramidMatchState

    def __init__(
        self,
        bins: str = "auto",
        *,
        grids: int = 3,
        levels: int | None = None,
        finest: float | None = None,
        words: int = 800,
        inputs: str = "auto",
        C: float | None = None,
        backbone: Any = None,
        channels: str = "rgb",
        random_state: RandomState = 0,
    ) -> None:
        self.bins = bins
        self.grids = grids
        self.levels = levels
        self.finest = finest
        self.words = words
        self.inputs = inputs
        self.C = C
        self.backbone = backbone
        self.channels = channels
        self.random_state = random_state

    def _probe(self) -> Any:
        term = self.state_.pyramid_match
        return super()._probe() if term.descriptors else np.zeros((1, term.layout.dimensions))

    def _takes_images(self, inputs: Sequence[Any]) -> bool:
        require_choice("inputs", self.inputs, ("auto", "images", "sets"))
        if self.inputs == "auto":
            return self.backbone is not None or not _are_sets(inputs)
        if self.inputs == "sets" and self.backbone is not None:
            raise PartwiseError("a backbone takes images, not sets; leave one of them out")
        return self.inputs == "images"

    def _drafts(self, data: Labelled, rng: np.random.Generator) -> list[Draft]:
        kind, descriptors = self.bins, None
        if not self._takes_images(data.inputs):
            sample = as_sets(data.inputs)
        else:
            kind = "spatial" if kind == "auto" else kind
            descriptors = fit_descriptors(data.inputs, kind, rng)
            sample = map_batched(descriptors.describer(), sample_images(data.inputs, rng)[:200])
        layout = fit_bins(sample, kind, self.grids, self.levels, self.finest, self.words, rng)
        paths = _locator(descriptors, layout)(data.inputs)
        gram = _core.PyramidMatch(layout.build(), paths)(paths)
        packed = np.frombuffer(zlib.compress(np.vstack(paths).T.tobytes(), 1), np.uint8)
        ends = np.cumsum([len(own) for own in paths])
        return [
            Draft(
                gram, lambda weights: PyramidMatchTerm(descriptors, layout, packed, ends, weights)
            )
        ]


def _locator(
    descriptors: Descriptors | None, layout: BinLayout
) -> Callable[[Sequence[Any]], list[Array]]:
    bins = layout.build()
    if descriptors is None:
        return lambda sets: map_batched(bins.locate, as_sets(sets, layout.dimensions))
    describe = descriptors.describer()

    def locate(images: Sequence[Any]) -> list[Array]:
        return list(
            track(
                map_in_order(lambda image: bins.locate(describe(image)), images),
                "describing",
                len(images),
            )
        )

    return locate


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
