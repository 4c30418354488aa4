"""From out-of-fold margins to a suppression rule, Platt's sigmoid and a threshold."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from partwise import _core
from partwise.detection.evaluation import Ranking
from partwise.detection.training.examples import TrainingImage
from partwise.detection.training.kernel_stage import KernelFit
from partwise.detection.training.options import TrainingOptions
from partwise.learning.calibration import fit_sigmoid
from partwise.models.types import Suppression


@dataclass(frozen=True)
class Calibration:
    suppression: Suppression
    slope: float
    intercept: float
    threshold: float
    ranking: Ranking


def calibrate(fit: KernelFit, images: list[TrainingImage], options: TrainingOptions) -> Calibration:
    """The proposals come from each of `images` in turn, at each of its rotations in turn."""
    proposals, margins, rules = fit.proposals, fit.outputs[:, 0], options.calibration.rules
    boxes = _core.apply_offsets(proposals.boxes, fit.outputs[:, 1:], proposals.mirrored)
    owners, rotations = np.divmod(proposals.images, options.rotations)
    members = np.split(np.arange(len(boxes)), np.searchsorted(owners, np.arange(1, len(images))))

    def rank(rule: Suppression, sigmoid: tuple[float, float]) -> Ranking:
        """Ranked by margin; the scores only weigh the votes."""
        results = []
        for image, own in zip(images, members, strict=True):
            kept, final = _core.postprocess(
                boxes[own],
                margins[own],
                rotations[own],
                image.size,
                options.rotations,
                sigmoid,
                rule,
            )
            results.append((final, margins[own][kept], image.truth))
        return Ranking.of(results)

    first = rank(rules[0], (2, 0))
    sigmoid = fit_sigmoid(first.scores, first.hits)
    rankings = [rank(rule, sigmoid) for rule in rules]
    gains = np.array([ranking.average_precision() for ranking in rankings])
    gains[1:] -= options.calibration.gain_to_switch
    rule, ranking = rules[gains.argmax()], rankings[gains.argmax()]
    slope, intercept = fit_sigmoid(ranking.scores, ranking.hits)
    ranking = replace(ranking, scores=expit(slope * ranking.scores + intercept))
    # For calibrated scores, F1 peaks at the threshold of half its peak (Lipton et al., 2014).
    threshold = float(np.clip(ranking.f1_scores().max(initial=0) / 2, 0.05, 0.5))
    return Calibration(rule, slope, intercept, threshold, ranking)
