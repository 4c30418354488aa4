"""From out-of-fold margins to a suppression rule, a calibration and a threshold."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import expit

from partwise import _core
from partwise.arrays import Array
from partwise.data.boxes import clipped
from partwise.detection.evaluation import Ranking
from partwise.detection.training.examples import Scene
from partwise.detection.training.kernel_stage import KernelFit
from partwise.learning.calibration import fit_sigmoid
from partwise.models.types import Suppression

_VOTING = 0.5
_RULES = [
    Suppression(overlap, cover, _VOTING)
    for overlap, cover in [(0.3, 0.7), (0.4, 0.8), (0.5, 1.0), (0.2, 0.5)]
]
_GAIN_TO_SWITCH = 0.003


@dataclass(frozen=True)
class Decision:
    suppression: Suppression
    slope: float
    intercept: float
    threshold: float
    ranking: Ranking


def decide(fit: KernelFit, scenes: list[Scene], rotations: int) -> Decision:
    """The proposals come from each of `scenes` in turn, at each of its rotations in turn."""
    boxes, margins = fit.proposals.moved(fit.outputs[:, 1:]), fit.outputs[:, 0]
    starts = np.searchsorted(fit.proposals.scenes, np.arange(len(scenes) * rotations + 1))
    images = []
    for scene in scenes:
        bounds = starts[scene.index * rotations :][: rotations + 1]
        turned_back = [
            _core.turn_back(boxes[first:end], *scene.size, 360 * turn / rotations)
            for turn, (first, end) in enumerate(pairwise(bounds))
        ]
        images.append(
            (
                clipped(np.vstack(turned_back), scene.size),
                margins[bounds[0] : bounds[-1]],
                scene.truth,
            )
        )

    def rank(rule: Suppression, slope: float, intercept: float) -> Ranking:
        """Ranked by margin; the scores only weigh the votes."""

        def survivors(boxes: Array, margins: Array) -> tuple[Array, Array]:
            kept, voted = _core.suppress(boxes, expit(slope * margins + intercept), rule)
            return voted, margins[kept]

        return Ranking.of((*survivors(boxes, margins), truth) for boxes, margins, truth in images)

    first = rank(_RULES[0], 2, 0)
    slope, intercept = fit_sigmoid(first.scores, first.hits)
    rankings = [rank(rule, slope, intercept) for rule in _RULES]
    gains = [r.average_precision() - _GAIN_TO_SWITCH * (i > 0) for i, r in enumerate(rankings)]
    best = int(np.argmax(gains))
    ranking = rankings[best]
    slope, intercept = fit_sigmoid(ranking.scores, ranking.hits)
    ranking = replace(ranking, scores=expit(slope * ranking.scores + intercept))
    threshold = _threshold(ranking)
    return Decision(_RULES[best], slope, intercept, threshold, ranking)


def _threshold(ranking: Ranking) -> float:
    """For calibrated scores, F1 peaks at the threshold of half its peak (Lipton et al., 2014)."""
    return float(np.clip(ranking.f1_scores().max(initial=0) / 2, 0.05, 0.5))
