import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import partwise as pw
from partwise.detection.training.augmentation import at_usual_cost
from partwise.detection.training.options import CopyOptions
from partwise.detection.training.proposals import Proposer
from support import assert_same_detections, coarse_colour, discs, wedges_and_discs

DATA, TEST = discs(12), discs(4, seed=50)


@pytest.fixture
def searched(monkeypatch):
    """The indices, in their data sets, of the images that the kernel stage has searched."""
    seen, propose = set(), Proposer.propose

    def noting(self, image, *arguments):
        seen.add(image.region.source.position)
        return propose(self, image, *arguments)

    monkeypatch.setattr(Proposer, "propose", noting)
    return seen


def test_only_new_and_changed_images_are_searched_until_the_data_outgrow_the_filters(searched):
    detector = pw.Detector(warm_start=True).fit(DATA.subset(range(7)))
    cold = pw.Detector().fit(DATA.subset(range(7)))
    assert_same_detections(detector.detect(TEST[0].image), cold.detect(TEST[0].image))
    root = detector.families_[0].star.components[0].root

    searched.clear()
    moved = replace(DATA[2], boxes=DATA[2].boxes + 1)
    detector.fit(pw.Dataset([DATA[8], DATA[0], DATA[1], moved, *DATA.samples[3:8]]))
    assert searched == {0, 3, 8}
    assert detector.families_[0].star.components[0].root is root
    assert detector.validation_.classes["disc"].objects == 27
    assert len(detector.families_[0].trained_on) == 9
    assert detector.evaluate(TEST).ap50 > 0.95
    assert len(pickle.dumps(detector)) < 2 * len(pickle.dumps(cold))

    cold = pw.Detector().fit(DATA)
    found = detector.fit(DATA).detect(TEST[0].image)
    assert_same_detections(found, cold.detect(TEST[0].image))


@pytest.mark.parametrize("change", ["an image goes", "a class comes", "an option"])
def test_what_makes_earlier_work_wrong_starts_anew(change, searched):
    data = wedges_and_discs(6)
    detector = pw.Detector(["disc"], warm_start=True).fit(data)
    searched.clear()
    if change == "an image goes":
        data = data.subset(range(5))
    elif change == "a class comes":
        detector.classes = None
    else:
        detector.min_size = 30
    detector.fit(data)
    assert searched == set(range(len(data)))
    assert detector.validation_.classes["disc"].objects == len(data)


def test_a_corrected_class_is_learned():
    data = wedges_and_discs(8)
    swapped = pw.Dataset([replace(s, labels=s.labels[[1, 0, 0]]) for s in data])
    detector = pw.Detector(warm_start=True).fit(swapped)
    assert detector.fit(data).evaluate(wedges_and_discs(3, seed=40)).ap50 > 0.9


def test_a_backbone_does_not_see_an_image_twice():
    passes = []

    def backbone(pixels):
        passes.append(hash(pixels.tobytes()))
        return coarse_colour(pixels)

    detector = pw.Detector(backbone=backbone, warm_start=True).fit(DATA.subset(range(7)))
    before = len(passes)
    detector.fit(DATA.subset(range(8)))
    assert 0 < len(passes) - before < before / 4
    assert not np.isin(passes[before:], passes[:before]).any()


def test_a_quick_round_takes_fewer_copies_of_a_large_photo():
    usual, large = ([SimpleNamespace(scaled=(side, 100))] * 7 for side in (120, 500))
    copies = 9 * usual + large
    assert len(at_usual_cost(usual, copies, CopyOptions())) == 7
    assert len(at_usual_cost(large, copies, CopyOptions())) == 2
    assert len(at_usual_cost(large[:1], copies, CopyOptions())) == 1
    assert at_usual_cost([], copies, CopyOptions()) == []
