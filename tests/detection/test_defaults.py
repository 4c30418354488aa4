"""What training must find out by itself: sizes, shapes, symmetries and honest folds."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit

import partwise as pw
from partwise.data.boxes import areas
from partwise.demo import draw_dataset
from partwise.detection.evaluation import Ranking, Truth
from partwise.detection.training.calibration import _charge, _sigmoids
from partwise.detection.training.options import TrainingOptions
from partwise.models.types import Suppression
from scenes import scenes
from support import discs, texture, write_coco


def crosses(count, seed, **more):
    return scenes([["cross"] * 2] * count, seed, **more)


def recall(detector, data):
    return min(score.recall for score in detector.evaluate(data).classes.values())


@pytest.fixture(scope="module")
def trained():
    return pw.Detector().fit(crosses(12, 0, sides=(44, 52)))


def test_objects_well_below_the_labelled_sizes_are_found(trained):
    assert recall(trained, crosses(8, 1, sides=(24, 28))) > 0.85


def test_a_smaller_image_is_searched_in_proportion(trained):
    test = crosses(8, 1, sides=(44, 52))
    small = [Image.fromarray(sample.image).reduce(3) for sample in test]
    assert recall(trained, pw.Dataset.of(small, [s.boxes / 3 for s in test], "cross")) > 0.85


def test_a_few_small_boxes_are_within_the_range():
    data = pw.Dataset([*crosses(10, 0, sides=(60, 70)), *crosses(2, 1, sides=(14, 16))])
    trained, smallest = pw.Detector().fit(data), min(areas(s.boxes).min() for s in data) ** 0.5
    assert trained.families_[0].star.min_size <= smallest
    assert recall(trained, crosses(6, 2, sides=(14, 16))) > 0.8


def test_a_chosen_minimum_size_is_stored(cli, tmp_path):
    write_coco(crosses(6, 0), tmp_path)
    cli("train", ".", "-o", "model", "--min-size", 30)
    star = pw.load(tmp_path / "model").families_[0].star
    assert star.min_size == pytest.approx(30, rel=0.1) and star.image_side == 0
    assert star.chosen_level >= star.first_level + 3  # So the objects keep their parts.
    assert "the largest box" in cli("train", ".", "-o", "model", "--min-size", 90, status=2).stderr


def test_a_minority_shape_is_found():
    def scratches(upright, lying, seed):
        kinds = [["upright"]] * upright + [["lying"]] * lying
        return pw.Dataset(
            [
                replace(s, labels=np.array(["scratch"], object))
                for s in scenes(kinds, seed, sides=(60, 80))
            ]
        )

    assert recall(pw.Detector(rotations=1).fit(scratches(26, 6, 0)), scratches(0, 8, 1)) > 0.85


def test_quarter_turns_are_used_where_they_hold(detector):
    assert not detector.families_[0].quarter_turns
    kinds = np.random.default_rng(0).choice(["left", "right", "up"], (12, 2)).tolist()
    data = [replace(s, labels=np.full(len(s.boxes), "arrow", object)) for s in scenes(kinds, 0)]
    trained, down = pw.Detector().fit(pw.Dataset(data)), scenes([["down"] * 2] * 6, 1)
    assert trained.families_[0].quarter_turns
    assert (
        recall(trained, pw.Dataset.of([s.image for s in down], [s.boxes for s in down], "arrow"))
        == 1
    )
    assert not pw.Detector(rotations=1).fit(pw.Dataset(data)).families_[0].quarter_turns


def boxes_on_nothing(count):
    """They can be learned by heart, but not predicted."""
    samples = enumerate(discs(count))
    return [replace(s, image=texture(160, 160, 50 + i), boxes=s.boxes + i % 7) for i, s in samples]


def test_near_copies_share_a_fold():
    frames = [
        replace(s, image=s.image[:, k:], boxes=s.boxes - [k, 0, k, 0])
        for s in boxes_on_nothing(7)
        for k in range(3)
    ]
    assert pw.Detector().fit(pw.Dataset(frames)).validation_.ap50 < 0.5


def test_one_image_is_folded_by_region():
    boxes = discs(1, size=400, per_image=16, radii=(10, 12))[0].boxes
    assert pw.Detector().fit([texture(400, 400)], [boxes]).validation_.ap50 < 0.5


def test_cut_outs_without_background_get_no_figure():
    images = [texture(60, 40, seed) for seed in range(6)]
    with pytest.warns(pw.PartwiseWarning, match="no background"):
        trained = pw.Detector().fit(images, [[[0, 0, 40, 60]]] * 6)
    assert not trained.validation_.classes and "no figures" in str(trained.validation_)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_large_crowded_image_stays_within_the_memory(tmp_path):
    tile = crosses(1, 0, sides=(24, 30))[0]
    corners = np.indices((16, 16)).reshape(2, -1).T[:, None] * tile.image.shape[1::-1]
    boxes = (tile.boxes + np.tile(corners, 2)).reshape(-1, 4)
    write_coco(pw.Dataset.of([np.tile(tile.image, (16, 16, 1))], [boxes]), tmp_path)
    script = f"""
import partwise as pw
data = pw.load_dataset({str(tmp_path)!r})
pw.set_threads(2)
print(pw.Detector(memory_mb=600).fit(data).validation_.classes["object"].objects)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    objects, peak = map(int, done.stdout.split())
    assert objects == len(boxes) and peak < 600 * 1024


def test_a_rule_is_charged_for_the_labelled_neighbours_that_it_would_drop():
    boxes, no = np.array([[0, 0, 30, 90], [14, 0, 44, 90], [60, 0, 90, 90.0]]), np.zeros(3, bool)
    truths = [Truth(boxes, no, no, np.zeros(3, int))]
    assert _charge(truths, Suppression(0.3), 1) == pytest.approx(1 / 3)
    assert _charge(truths, Suppression(0.5), 1) == 0
    most, lone = TrainingOptions().calibration.most_charge, [truths[0][:1]] * 397
    assert _charge(truths, Suppression(0.3), most) == most
    assert _charge(truths + lone, Suppression(0.3), most) == pytest.approx(1 / 400)


@pytest.mark.parametrize("unlabelled", [0, 15])
@pytest.mark.parametrize("margin", [0.6, 1.0, 1.4])
def test_background_scores_low_though_validation_never_saw_any(margin, unlabelled):
    boxes = np.arange(60 + unlabelled)[:, None] * 20.0 + [0, 0, 10, 10]
    no = np.zeros(60, bool)
    truth = Truth(boxes[np.random.default_rng(0).permutation(len(boxes))[:60]], no, no, no * 0)
    ranking = Ranking.of([(boxes, margin + np.linspace(0.1, -0.1, len(boxes)), truth)])
    ((slope, intercept),) = _sigmoids([ranking], TrainingOptions())
    background, object_ = expit(slope * np.array([-1, margin]) + intercept)
    assert background < 0.2 and object_ > 0.7


def test_a_few_objects_that_never_touch_get_no_loose_suppression():
    rule = pw.Detector().fit(draw_dataset(12).subset(range(6, 12))).models_[0].suppression
    assert (rule.overlap, rule.cover) == (0.3, 0.7)
