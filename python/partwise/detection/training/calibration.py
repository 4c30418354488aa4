"""From out-of-fold margins to a suppression rule, Platt's sigmoids, thresholds and validation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from partwise import _core
from partwise._util.arrays import Array, Columns
from partwise.detection.evaluation import OVERLAPS, Ranking, Truth
from partwise.detection.losses import Scene, lost_ap, probably_unlabelled
from partwise.detection.training.augmentation import GREY
from partwise.detection.training.examples import Examples, TrainingImage
from partwise.detection.training.images import TrainingSet
from partwise.detection.training.kernel_stage import KernelFit
from partwise.detection.training.options import TrainingOptions
from partwise.learning.calibration import fit_sigmoid
from partwise.learning.svm import FOLDS
from partwise.models.types import ClassModel, Family, Place, Suppression

Sigmoid = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Found(Columns):
    """Detections out of fold, in the user's images."""

    boxes: Array
    margins: Array
    labels: Array
    images: Array
    regions: Array
    """Indices into the family's own images."""

    def by_image(self, count: int) -> list[Found]:
        """Each image's, best first."""
        order = np.lexsort((-self.margins, self.images))
        ends = np.searchsorted(self.images[order], np.arange(1, count))
        return [self[own] for own in np.split(order, ends)]

    def without_duplicates(self) -> Found:
        """For those that come in runs of one region and class, each best first."""
        changes = (np.diff(self.regions) != 0) | (np.diff(self.labels) != 0)
        runs = np.split(np.arange(len(self)), np.flatnonzero(changes) + 1)
        return self[np.concatenate([own[_core.suppress_in_order(self.boxes[own])] for own in runs])]


@dataclass(frozen=True, eq=False)
class Calibrated:
    family: Family
    """As yet without thresholds."""
    found: Found


class Calibrator:
    """Takes the kernel's outputs out of fold through the same steps as detection does."""

    def __init__(
        self,
        fit: KernelFit,
        images: list[TrainingImage],
        names: list[str],
        options: TrainingOptions,
    ) -> None:
        """The first proposals come from each of `images` in turn, at each of its rotations."""
        self.images, self._names, self._options, self._fit = images, names, options, fit
        proposals, self._count = fit.proposals, options.rotations or 1
        self._boxes = _core.apply_offsets(proposals.boxes, fit.outputs[:, -4:], proposals.mirrored)
        self._margins, labels = fit.outputs[:, :-4].max(axis=1), fit.outputs[:, :-4].argmax(axis=1)
        owners, self._rotations = np.divmod(proposals.images, self._count)
        self._members = defaultdict(list)
        for index in np.flatnonzero(owners < len(images)).tolist():
            self._members[owners[index], labels[index]].append(index)
        sources = sorted({image.region.source for image in images}, key=lambda one: one.number)
        self._truths = [[source.truth([name]) for source in sources] for name in names]
        self._rules = list(options.calibration.rules[:1]) * len(names)
        self._sigmoids = [(2.0, 0.0)] * len(names)

    def choose_rules(self) -> Found:
        """Gives what is found with them."""
        options = self._options.calibration
        self._sigmoids = self._fit_sigmoids(self._detect(self._rules))
        most = options.most_charge
        charges = [[_charge(own, rule, most) for own in self._truths] for rule in options.rules]
        self._choose([[rule] * len(self._names) for rule in options.rules], np.array(charges))
        self._choose([[replace(rule, voting=v) for rule in self._rules] for v in options.votings])
        return self._detect(self._rules)

    def classes(self, found: Found, rival_overlaps: list[float]) -> tuple[ClassModel, ...]:
        return tuple(
            ClassModel(
                name=name,
                suppression=rule,
                slope=slope,
                intercept=intercept,
                threshold=0.5,
                rival_overlap=limit,
                learning_curve=curve,
            )
            for name, rule, (slope, intercept), limit, curve in zip(
                self._names,
                self._rules,
                self._fit_sigmoids(found),
                rival_overlaps,
                self._curves(),
                strict=True,
            )
        )

    def precisions(self, found: Found) -> Array:
        """AP50:95 of each class."""
        return np.array([ranking.score(0).ap for ranking in self._rank(found, OVERLAPS)])

    def _curves(self) -> list[Any]:
        """The filters have seen all the images, so these rise less than true ones would."""
        if not self._fit.with_less or len({image.fold for image in self.images}) < FOLDS:
            return [None] * len(self._names)
        fits = (replace(self._fit, outputs=own) for own in self._fit.with_less)
        steps = [*(Calibrator(fit, self.images, self._names, self._options) for fit in fits), self]
        rankings = (self._rank(one._detect(self._rules), OVERLAPS[:1]) for one in steps)
        return [
            tuple(one.average_precision() for one in own) for own in zip(*rankings, strict=True)
        ]

    def _detect(self, rules: Sequence[Suppression]) -> Found:
        none = np.zeros(0, int)
        found = [Found(np.zeros((0, 4)), np.zeros(0), none, none, none)]
        for (owner, label), own in self._members.items():
            region, margins = self.images[owner].region, self._margins[own]
            kept, final = _core.postprocess(
                self._boxes[own],
                margins,
                self._rotations[own],
                region.size,
                self._count,
                self._sigmoids[label],
                rules[label],
            )
            final = region.in_source(final)
            columns = (np.full(len(kept), n) for n in (label, region.source.number, owner))
            found.append(Found(final, margins[kept], *columns)[region.owns(final)])
        return Found.join(found)

    def _rank(self, found: Found, overlaps: Sequence[float]) -> list[Ranking]:
        """By margin; the scores only weigh the votes."""
        pairs = (
            zip(found[found.labels == i].by_image(len(own)), own, strict=True)
            for i, own in enumerate(self._truths)
        )
        return [Ranking.of(((f.boxes, f.margins, t) for f, t in own), overlaps) for own in pairs]

    def _choose(self, choices: list[list[Suppression]], costs: Array | float = 0) -> None:
        options = self._options.calibration
        gains = np.array([self.precisions(self._detect(own)) for own in choices]) - costs
        gains[1:] -= options.gain_to_switch
        objects = np.array([sum(len(truth.objects) for truth in own) for own in self._truths])
        enough = objects >= options.own_rule
        best = np.where(enough, gains.argmax(axis=0), gains.mean(axis=1).argmax())
        self._rules = [choices[choice][label] for label, choice in enumerate(best)]

    def _fit_sigmoids(self, found: Found) -> list[Sigmoid]:
        return _sigmoids(self._rank(found, OVERLAPS[:1]), self._options)


def _charge(truths: Sequence[Truth], rule: Suppression, most: float) -> float:
    """The fraction of the labelled boxes that the rule would take for duplicates, up to `most`."""
    kept = 0
    for boxes in (truth.objects for truth in truths if len(truth.objects)):
        none, size = (
            np.zeros(len(boxes), int),
            tuple(np.ceil(boxes.max(axis=0)[2:]).astype(int).tolist()),
        )
        kept += len(_core.postprocess(boxes, none, none, size, 1, (1, 0), rule)[0])
    return min(1 - kept / max(sum(len(truth.objects) for truth in truths), 1), most)


def _sigmoids(rankings: list[Ranking], options: TrainingOptions) -> list[Sigmoid]:
    """A class with few hits leans on its family's, and a family with very few on the usual one."""
    judged = [ranking.judged for ranking in rankings]
    margins, hits = map(np.concatenate, zip(*judged, strict=True))
    least = options.calibration.least_misses
    shared, sigmoids = _anchored_sigmoid(margins, hits, least), []
    doubt = max(1 - hits.sum() / options.calibration.enough_hits, 0)
    shared += doubt * (options.calibration.usual_sigmoid - shared)
    for margins, hits in judged:
        trust = (1 - doubt) * hits.sum() / (hits.sum() + options.calibration.borrowed_hits)
        own = _anchored_sigmoid(margins, hits, least)
        slope, intercept = (shared + trust * (own - shared)).tolist()
        sigmoids.append((slope, intercept))
    return sigmoids


def _anchored_sigmoid(margins: Array, hits: Array, least_misses: int) -> Array:
    """Hits alone fit a flat line, on which any window scores as well as an object.

    So any lacking misses are put at the margin of -1, where the SVM holds its negatives.
    """
    lacking = max(least_misses - int((~hits & (margins < 0)).sum()), 0)
    margins, hits = np.pad(margins, (0, lacking), constant_values=-1), np.pad(hits, (0, lacking))
    return np.array(fit_sigmoid(margins, hits))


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
    done, scenes = {}, _scenes(kept, [one.name for one in classes], data)
    lost = lost_ap(scenes, [f.family.star.min_size for f in fits for _ in f.family.classes])
    unlabelled = probably_unlabelled(scenes, len(classes))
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
        losses, needed_size = lost[label]
        score = replace(ranking.score(threshold), losses=losses, needed_size=needed_size)
        done[one] = replace(
            one,
            threshold=threshold,
            validation=score if meaningful else None,
            unlabelled=tuple(
                Place(
                    data.images[i].name, tuple((box + np.tile(data.images[i].corner, 2)).tolist())
                )
                for i, box in unlabelled[label][: data.options.calibration.kept_unlabelled]
            ),
            validation_ranking=ranks[: max(data.options.calibration.kept_ranks, 3 * score.objects)]
            if meaningful
            else None,
        )
    return [replace(f.family, classes=tuple(done[one] for one in f.family.classes)) for f in fits]


def _scenes(found: list[Found], learned: list[str], data: TrainingSet) -> list[Scene]:
    """In the pixels of the user's images."""
    others = {label for image in data.images for label in image.sample.labels} - set(learned)
    names, factor = [*learned, *sorted(others)], 2**data.shrink
    truths = (image.truth(names) for image in data.images)
    return [
        Scene(
            own.boxes * factor, own.margins, own.labels, replace(truth, boxes=truth.boxes * factor)
        )
        for own, truth in zip(found, truths, strict=True)
    ]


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
