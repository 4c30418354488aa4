"""Images in which only some rectangles, or only some objects, are marked."""

from dataclasses import replace

import numpy as np
import pytest

import partwise as pw
from partwise.data.sample import Sample
from partwise.detection.training.regions import Region
from support import discs, wedges_and_discs


def slide(count=8):
    """A grid of tiles with three discs each, of which the four in a corner are labelled."""
    tiles = discs(count**2, size=120, radii=(12, 17))
    pixels = np.vstack(
        [np.hstack([tiles[y * count + x].image for x in range(count)]) for y in range(count)]
    )
    boxes = np.vstack(
        [s.boxes + 120 * np.tile([i % count, i // count], 2) for i, s in enumerate(tiles)]
    )
    corner = Sample.of(pixels, boxes[(boxes < 240).all(axis=1)])
    return replace(corner, finished=np.array([[0.0, 0, 240, 240]])), Sample.of(pixels, boxes)


def test_one_corner_of_a_crowded_slide_is_enough(monkeypatch):
    corner, whole = slide()
    reach, truth = [], Region.truth
    monkeypatch.setattr(Region, "truth", lambda s, t: reach.append(s.bounds.max()) or truth(s, t))
    detector = pw.Detector().fit(pw.Dataset([corner]))
    assert max(reach) < 300  # The rest costs no time.
    with pytest.warns(pw.PartwiseWarning, match="was trained on"):
        everywhere, there = (detector.evaluate(pw.Dataset([s])) for s in (whole, corner))
    assert everywhere.classes["object"].recall > 0.95
    assert there.classes["object"].precision > 0.9  # Objects outside it are no false alarms.


def test_rejected_boxes_are_negatives_where_nothing_else_is():
    def only_the_disc(sample, rejected):
        marked = replace(Sample.of(sample.image, sample.boxes[:1]), finished=np.zeros((0, 4)))
        return replace(marked, rejected=sample.boxes[1:][:rejected])

    def negatives_on_wedges(rejected):
        data = pw.Dataset([only_the_disc(one, rejected) for one in wedges_and_discs(6)])
        kernel = pw.Detector().fit(data).families_[0].kernel
        negative = kernel.support_boxes[kernel.coefficients[0] < 0]
        return (negative[:, 0] > 50).sum()

    assert negatives_on_wedges(0) == 0
    assert negatives_on_wedges(2) > 0


def test_what_the_labels_speak_for():
    sample = replace(
        Sample.of("a.png", [[100, 100, 120, 120]]),
        finished=np.array([[0.0, 0, 50, 50]]),
        rejected=np.array([[200.0, 200, 220, 220]]),
    )
    covered = [[10, 10, 30, 30], [108, 108, 128, 128], [202, 202, 222, 222]]
    unknown = [[40, 10, 60, 30], [112, 100, 132, 120], [210, 210, 230, 230], [70, 70, 80, 80]]
    assert sample.covers(np.array(covered + unknown, float)).tolist() == [True] * 3 + [False] * 4


def test_only_coco_holds_a_partly_labelled_image(tmp_path):
    data = discs(2)
    areas = {"finished": np.array([[0.0, 5, 90, 80]]), "rejected": np.array([[1.0, 2, 30, 40]])}
    data = pw.Dataset([data[0], replace(data[1], **areas)])
    data.export("coco", tmp_path / "coco")
    whole, partly = pw.load_dataset(tmp_path / "coco")
    assert whole.finished is None
    assert [getattr(partly, key).tolist() for key in areas] == [v.tolist() for v in areas.values()]
    with pytest.warns(pw.PartwiseWarning, match="left out 1 image"):
        data.export("yolo", tmp_path / "yolo")
    assert len(pw.load_dataset(tmp_path / "yolo")) == 1
