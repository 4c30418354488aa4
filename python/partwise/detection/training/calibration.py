"""From out-of-fold margins to a suppression rule, Platt's sigmoids, thresholds and validation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from partwise import _core
from partwise._util.arrays import Array, Columns
from partwise.detection.evaluation import OVERLAPS, Ranking
from partwise.detection.training.augmentation import GREY
from partwise.detection.training.examples import Examples, TrainingImage
from partwise.detection.training.images import TrainingSet
from partwise.detection.training.kernel_stage import KernelFit
from partwise.detection.training.options import TrainingOptions
from partwise.learning.calibration import fit_sigmoid
from partwise.models.types import ClassModel, Family, Suppression

Sigmoid = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Found(Columns):
    """Detections out of fold, in the user's images."""

    boxes: Array
    margins: Array
    labels: Array
    images: Array

    def by_image(self, count: int) -> list["Found"]:
        """Each image's, best first."""
        order = np.lexsort((-self.margins, self.images))
        ends = np.searchsorted(self.images[order], np.arange(1, count))
        return [self[own] for own in np.split(order, ends)]


@dataclass(frozen=True, eq=False)
class Calibrated:
    family: Family
    """As yet without thresholds."""
    found: Found


def calibrate(
    fit: KernelFit,
    images: list[TrainingImage],
    names: list[str],
    rival_overlaps: list[float],
    options: TrainingOptions,
) -> tuple[tuple[ClassModel, ...], Found]:
    """The first proposals come from each of `images` in turn, at each of its rotations in turn."""
    proposals, rules, count = fit.proposals, options.calibration.rules, options.rotations or 1
    boxes = _core.apply_offsets(proposals.boxes, fit.outputs[:, -4:], proposals.mirrored)
    margins, labels = fit.outputs[:, :-4].max(axis=1), fit.outputs[:, :-4].argmax(axis=1)
    owners, rotations = np.divmod(proposals.images, count)
    members = defaultdict(list)
    for index in np.flatnonzero(owners < len(images)).tolist():
        members[owners[index], labels[index]].append(index)
    sources = sorted({image.region.source for image in images}, key=lambda source: source.number)
    truths = [[source.truth([name]) for source in sources] for name in names]

    def detect(rules: Sequence[Suppression], sigmoids: Sequence[Sigmoid]) -> Found:
        found = [Found(np.zeros((0, 4)), np.zeros(0), np.zeros(0, int), np.zeros(0, int))]
        for (owner, label), own in members.items():
            region = images[owner].region
            kept, final = _core.postprocess(
                boxes[own],
                margins[own],
                rotations[own],
                region.size,
                count,
                sigmoids[label],
                rules[label],
            )
            final, numbers = region.in_source(final), np.full(len(kept), region.source.number)
            one = Found(final, margins[own][kept], labels[own][kept], numbers)
            found.append(one[region.owns(final)])
        return Found.join(found)

    def rank(found: Found, overlaps: Sequence[float]) -> list[Ranking]:
        """By margin; the scores only weigh the votes."""
        pairs = (
            zip(found[found.labels == i].by_image(len(sources)), own, strict=True)
            for i, own in enumerate(truths)
        )
        return [Ranking.of(((f.boxes, f.margins, t) for f, t in own), overlaps) for own in pairs]

    def choose(choices: list[list[Suppression]], overlaps: Sequence[float]) -> list[Suppression]:
        """Each class's best, by the mean AP at those overlaps."""
        rankings = [rank(detect(own, sigmoids), overlaps) for own in choices]
        gains = np.array([[one.score(0).ap for one in own] for own in rankings])
        gains[1:] -= options.calibration.gain_to_switch
        enough = [one.objects >= options.calibration.own_rule for one in rankings[0]]
        best = np.where(enough, gains.argmax(axis=0), gains.mean(axis=1).argmax())
        return [choices[choice][label] for label, choice in enumerate(best)]

    unit = [(2.0, 0.0)] * len(names)
    sigmoids = _sigmoids(rank(detect(rules[:1] * len(names), unit), OVERLAPS[:1]), options)
    chosen = choose([[rule] * len(names) for rule in rules], OVERLAPS[:1])
    chosen = choose(
        [[replace(rule, voting=v) for rule in chosen] for v in options.calibration.votings],
        OVERLAPS[::2],
    )
    sigmoids = _sigmoids(rank(detect(chosen, sigmoids), OVERLAPS[:1]), options)
    classes = tuple(
        ClassModel(
            name=name,
            suppression=rule,
            slope=slope,
            intercept=intercept,
            threshold=0.5,
            rival_overlap=limit,
        )
        for name, rule, (slope, intercept), limit in zip(
            names, chosen, sigmoids, rival_overlaps, strict=True
        )
    )
    return classes, detect(chosen, sigmoids)


def _sigmoids(rankings: list[Ranking], options: TrainingOptions) -> list[Sigmoid]:
    """A class with few hits leans on its family's."""
    judged = [ranking.judged for ranking in rankings]
    shared = np.array(fit_sigmoid(*map(np.concatenate, zip(*judged, strict=True))))
    sigmoids = []
    for margins, hits in judged:
        trust = hits.sum() / (hits.sum() + options.calibration.borrowed_hits)
        slope, intercept = (shared + trust * (fit_sigmoid(margins, hits) - shared)).tolist()
        sigmoids.append((slope, intercept))
    return sigmoids


def validate(fits: list[Calibrated], data: TrainingSet, meaningful: bool) -> list[Family]:
    """Lets all classes compete for the objects, as in detection, and then sets their thresholds."""
    classes = [one for fit in fits for one in fit.family.classes]
    firsts = np.cumsum([0, *(len(fit.family.classes) for fit in fits)])
    found = Found.join(
        [replace(f.found, labels=f.found.labels + n) for f, n in zip(fits, firsts, strict=False)]
    )
    slopes, intercepts = np.array([(one.slope, one.intercept) for one in classes])[found.labels].T
    scored = replace(found, margins=expit(slopes * found.margins + intercepts))
    limits = [one.rival_overlap for one in classes]
    kept = [
        own[_core.suppress_rivals(own.boxes, own.labels, limits)]
        for own in scored.by_image(len(data.images))
    ]
    done = {}
    for label, one in enumerate(classes):
        ranking = Ranking.of(
            (
                own.boxes[own.labels == label],
                own.margins[own.labels == label],
                image.truth([one.name]),
            )
            for own, image in zip(kept, data.images, strict=True)
        )
        threshold = _threshold(ranking, data.options.calibration.f1_for_counts)
        ranks = np.column_stack(ranking.judged).astype(np.float32)
        done[one] = replace(
            one,
            threshold=threshold,
            validation=ranking.score(threshold) if meaningful else None,
            validation_ranking=ranks[: data.options.calibration.kept_ranks] if meaningful else None,
        )
    return [replace(f.family, classes=tuple(done[one] for one in f.family.classes)) for f in fits]


def _threshold(ranking: Ranking, f1_for_counts: float) -> float:
    """The best for F1, lowered towards the one that finds as many objects as there are."""
    scores, f1 = ranking.judged[0], ranking.f1_scores()
    # For calibrated scores, F1 peaks at the threshold of half its peak (Lipton et al., 2014).
    threshold = f1.max(initial=0) / 2
    if 0 < (count := int((scores >= threshold).sum())) < ranking.objects:
        affordable = (
            np.minimum.accumulate(f1[count : ranking.objects]) >= f1[count - 1] - f1_for_counts
        )
        threshold = min(threshold, scores[count - 1 + affordable.sum()])
    return float(np.clip(threshold, 0.05, 0.5))


def needs_colour(fit: KernelFit, examples: Examples) -> bool:
    """Unless the objects in the grey copies are found, out of fold, about as often as others."""
    proposals, margins = fit.proposals, fit.outputs[:, :-4]
    hit = (proposals.overlaps >= 0.5) & (margins.argmax(axis=1) == proposals.labels)
    hit &= margins.max(axis=1) > 0
    found = np.unique(np.column_stack([proposals.images, proposals.objects])[hit], axis=0)[:, 0]
    objects = np.array([len(image.truth.objects) for image in examples.images])
    grey = np.array([image.light is GREY for image in examples.images])
    relit = np.array([image.light is not None for image in examples.images]) & ~grey
    in_grey, in_colour = (own[found].sum() / max(objects[own].sum(), 1) for own in (grey, relit))
    return bool(objects[grey].sum() < 20 or in_grey < 0.9 * in_colour)
