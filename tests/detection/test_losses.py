"""Lost AP by cause, confusions, advice and operating points."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import partwise as pw
from partwise.detection.advice import advice
from partwise.detection.evaluation import Evaluation, Ranking, Truth
from partwise.detection.losses import CAUSES, Scene, confusions, lost_ap
from partwise.models.types import Losses
from support import assert_same_detections, detector_of, discs, random_star


def box(place, side=40, shift=0):
    return [100 * place + shift, 0, 100 * place + shift + side, side]


def scene(found, objects):
    """Of (box, score, class) and (box, class)."""
    boxes, scores, labels = map(np.array, zip(*sorted(found, key=lambda f: -f[1]), strict=True))
    true, kinds = map(np.array, zip(*objects, strict=True))
    no = np.zeros(len(true), bool)
    return Scene(boxes.astype(float), scores, labels, Truth(true.astype(float), no, no, kinds))


HITS = [(box(0), 0.9, 0), (box(1), 0.6, 0), (box(2), 0.2, 0), (box(3), 0.2, 0)]
OBJECTS = [(box(place), 0) for place in range(4)]
MISTAKES = {
    "never_proposed": ([], [(box(5), 0)]),
    "too_small": ([], [(box(5, side=6), 0)]),
    "wrong_class": ([(box(5), 0.8, 1)], [(box(5), 0)]),
    "loose_box": ([(box(5, shift=20), 0.8, 0)], [(box(5), 0)]),
    "duplicate": ([(box(0, shift=3), 0.8, 0)], []),
    "background": ([(box(5), 0.3, 0)], []),
    "unlabelled": ([(box(5), 0.8, 0)], []),
}


def ap50(one):
    own = one.labels == 0
    truth = one.truth[one.truth.labels == 0]
    return Ranking.of([(one.boxes[own], one.scores[own], truth)]).average_precision()


@pytest.mark.parametrize("cause", CAUSES)
def test_a_single_mistake_is_the_whole_loss(cause):
    found, objects = MISTAKES[cause]
    flawed = scene(HITS + found, OBJECTS + objects)
    (losses, size), _ = lost_ap([flawed], [20, 20])
    assert ap50(flawed) < 0.95
    assert asdict(losses) == pytest.approx(dict.fromkeys(CAUSES, 0) | {cause: 1 - ap50(flawed)})
    assert size == (10 if cause == "too_small" else None)


def test_confusions_name_both_classes_or_the_background():
    found = [(box(0), 0.9, 0), (box(1), 0.8, 1), (box(1), 0.7, 1), (box(7), 0.6, 0)]
    counts = confusions([scene(found, [(box(0), 0), (box(1), 0), (box(2), 1)])])
    assert counts == {(0, 0): 1, (0, 1): 1, (-1, 1): 1, (-1, 0): 1, (1, -1): 1}


@given(st.integers(0, 2**31))
def test_every_box_is_counted_once_and_no_loss_exceeds_what_is_lost(seed):
    rng = np.random.default_rng(seed)

    def anywhere():
        return box(rng.integers(6), rng.integers(15, 50), rng.integers(30))

    objects = [(anywhere(), label) for label in [0, *rng.integers(2, size=7)]]
    one = scene([(anywhere(), rng.random(), rng.integers(2)) for _ in range(20)], objects)
    counts = confusions([one])
    assert sum(n for (true, _), n in counts.items() if true >= 0) == 8
    assert sum(n for (_, given), n in counts.items() if given >= 0) == 20
    losses = asdict(lost_ap([one], [20, 20])[0][0]).values()
    assert all(0 <= loss <= 1 - ap50(one) + 1e-9 for loss in losses)


def test_following_the_advice_finds_small_objects():
    detector = pw.Detector(rotations=1, min_size=28).fit(discs(8))
    small = discs(4, seed=9, radii=(6, 7))
    before = detector.evaluate(small)
    assert before.ap50 < 0.5 and "too small" in before.advice[0]
    assert before.confusions[0][:2] == ("disc", None) and "disc missed" in str(before)
    size = float(before.advice[0].rpartition("--min-size ")[2])
    assert detector.evaluate(small, min_size=size).ap50 > 0.9


@pytest.mark.parametrize(("curve", "lines"), [((0.5, 0.6, 0.7), 2), ((0.6, 0.7, 0.7), 1)])
def test_more_labels_are_advised_while_the_curve_rises(detector, curve, lines):
    (family,), (model,) = detector.families_, detector.models_
    assert len(model.learning_curve) == 3 and model.validation.losses
    score = replace(model.validation, losses=Losses(0, 0, 0, 0.2, 0, 0.1, 0))
    family = replace(family, classes=(replace(model, learning_curve=curve),))
    advised = advice(Evaluation({model.name: score}), [family])
    assert len(advised) == lines and "0.200 of AP50, to loose boxes" in advised[0]
    assert advice(Evaluation({model.name: replace(score, losses=Losses(*[0] * 7))}), [family]) == []


@pytest.mark.parametrize(("objects", "lines"), [(20, 0), (200, 1)])
def test_a_single_error_brings_no_advice(detector, objects, lines):
    (family,), (model,) = detector.families_, detector.models_
    score = replace(model.validation, objects=objects, losses=Losses(0, 0, 0, 0, 0, 0, 0.03))
    family = replace(family, classes=(replace(model, learning_curve=None),))
    assert len(advice(Evaluation({model.name: score}), [family])) == lines


def test_a_recall_sets_the_threshold(detector, figures):
    model = detector.models_[0]
    ranking = np.array([[0.9, 1], [0.8, 0], [0.7, 1], [0.6, 1], [0.5, 0], [0.4, 1]], np.float32)
    model = replace(
        model, validation=replace(model.validation, objects=5), validation_ranking=ranking
    )
    known = pw.Detector.of([replace(detector.families_[0], classes=(model,))])
    assert known.operating_points(0.6)["figure"] == pytest.approx((0.6, 0.75, 0.6))
    with pytest.warns(UserWarning, match="at most 80%"):
        assert known.operating_points(0.98)["figure"] == pytest.approx((0.4, 4 / 6, 0.8))
    image = figures[1][0].image
    assert_same_detections(known.detect(image, recall=0.6), known.detect(image, threshold=0.6))
    with pytest.raises(pw.PartwiseError, match="no validation"):
        detector_of(random_star()).detect(image, recall=0.9)


def test_each_class_takes_its_own_threshold(figures):
    both = pw.Detector.combine([detector_of(random_star(n), name) for n, name in enumerate("ab")])
    image = figures[1][0].image
    every = both.detect(image, threshold=0)
    limit = float(np.median(every.scores[every.labels == "a"]))
    expected = every[every.scores >= np.where(every.labels == "a", np.float32(limit), 0.5)]
    assert_same_detections(both.detect(image, threshold={"a": limit}), expected)
    with pytest.raises(pw.PartwiseError, match="has no class 'c'"):
        both.detect(image, threshold={"c": 0.5})
