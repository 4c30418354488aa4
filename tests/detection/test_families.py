"""Several classes in one detector."""

import numpy as np
import pytest

import partwise as pw
from partwise.detection.evaluation import Truth
from partwise.detection.training import families as grouping
from partwise.detection.training.options import FamilyOptions
from scenes import scenes
from support import assert_same_detections
from twins import overlaps

COLOURS = {"red": (220, 50, 40), "green": (50, 200, 60), "blue": (50, 70, 230)}


def coloured(count, seed, rare=0):
    kinds = [["red", "green"] + ["blue"] * (index < rare) for index in range(count)]
    return scenes(kinds, seed, shape=lambda _: "disc", colour=COLOURS.get)


@pytest.fixture(scope="module")
def trained():
    return pw.Detector(["green", "blue", "red"]).fit(coloured(16, 0, rare=5))


def test_classes_that_differ_only_in_colour_are_one_family(trained):
    assert len(trained.families_) == 1 and trained.classes_ == ["green", "blue", "red"]
    for score in trained.evaluate(coloured(8, 1, rare=8)).classes.values():
        assert min(score.ap50, score.precision, score.recall) > 0.85


@pytest.mark.parametrize(
    ("likeness", "boxes", "sides", "families"),
    [
        (0.7, (50, 50, 50), (20, 20, 20), 1),
        (0.7, (150, 150), (20, 20), 2),
        (0.7, (150, 50), (20, 20), 1),
        (0.7, (150, 50), (20, 36), 1),
        (0.7, (150, 50), (20, 44), 2),
        (0.1, (150, 2, 150), (20, 50, 60), 2),
        (0.1, (1, 1, 2), (20, 50, 60), 1),
        (0.9, (150, 150), (20, 20), 1),
        (0.9, (50, 50), (20, 36), 2),
    ],
)
def test_classes_join_only_where_it_pays(likeness, boxes, sides, families, monkeypatch):
    monkeypatch.setattr(
        grouping, "_likeness", lambda _, own: np.full((len(own), len(own)), likeness)
    )
    labels = np.repeat(np.arange(len(boxes)), boxes)
    truth = Truth(np.outer(np.take(sides, labels), [0, 0, 1, 1]), labels < 0, labels < 0, labels)
    groups = grouping.group_classes(None, [truth], np.full(len(boxes), 0.5), FamilyOptions())
    assert len(groups) == families


def test_one_object_gets_one_class(trained):
    for sample in coloured(4, 2, rare=4):
        found = trained.detect(sample.image, threshold=0)
        assert (
            overlaps(found.boxes, found.boxes)[found.labels[:, None] != found.labels] <= 0.5
        ).all()


def test_a_family_is_explained_saved_and_combined(trained, detector, tmp_path):
    image = coloured(1, 3, rare=1)[0].image
    explanations = trained.explain(image)
    assert {one.detection.labels[0] for one in explanations} == set(COLOURS)
    for one in explanations:
        assert sum(one.terms.values()) == pytest.approx(one.margin, abs=1e-3)
    trained.save(tmp_path / "model")
    both = pw.Detector.combine([pw.load(tmp_path / "model"), detector])
    assert both.classes_ == [*trained.classes_, "figure"]
    found = both.detect(image)
    assert_same_detections(found[found.labels != "figure"], trained.detect(image))
    pw.write_report(tmp_path / "page.html", trained, coloured(2, 3, rare=2))
    assert "a family of 3 classes" in (tmp_path / "page.html").read_text()


def test_it_says_that_it_needs_colour(trained):
    with pytest.warns(pw.PartwiseWarning, match="needs colour"):
        trained.detect(coloured(1, 3)[0].image[..., 1])


@pytest.mark.parametrize("gains", [(0.7, 0.7, 0.7), (1.08, 1, 0.85)])
def test_other_light_loses_nothing(trained, gains):
    test = coloured(8, 1, rare=8)
    images = [(sample.image * gains).clip(0, 255).astype(np.uint8) for sample in test]
    scores = trained.evaluate(images, [s.boxes for s in test], [s.labels for s in test]).classes
    assert min(score.recall for score in scores.values()) > 0.85


def test_objects_that_really_overlap_both_survive():
    def riders(count, seed):
        return scenes([["cross"]] * count, seed, sides=(50, 60), rider="disc")

    for score in pw.Detector().fit(riders(12, 0)).evaluate(riders(8, 1)).classes.values():
        assert score.recall == 1


def test_mirror_images_that_are_two_classes():
    def arrows(count, seed):
        return scenes([["left", "right"]] * count, seed)

    trained = pw.Detector().fit(arrows(12, 0))
    assert not any(family.quarter_turns for family in trained.families_)
    for score in trained.evaluate(arrows(8, 1)).classes.values():
        assert score.precision == score.recall == 1
