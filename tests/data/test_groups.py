"""Copies, near copies and named groups stay on one side of a split."""

import numpy as np
import pytest
from PIL import Image

import partwise as pw
from partwise.data.groups import SampleGroups, groups_of_images
from support import texture


def photo(seed):
    return np.asarray(Image.fromarray(texture(30, 40, seed)).resize((240, 180), Image.BICUBIC))


def frames(count):
    return [photo(seed)[k:, 2 * k :] for seed in range(count) for k in range(3)]


def test_near_copies_stay_together():
    images = frames(8)
    detection = pw.Dataset.of(images, [[[20, 20, 90, 90]]] * 24)
    assert sorted(len(part) for part in detection.split(0.25)) == [6, 18]
    groups = SampleGroups(detection.samples, range(24)).numbers.reshape(8, 3)
    assert (groups == groups[:, :1]).all() and len(np.unique(groups)) == 8
    for part in pw.LabelledImages(images, np.repeat(["a", "b"], 12)).split(0.25):
        assert len(part) in (6, 18)


def test_a_classifier_is_not_validated_on_copies():
    model = pw.PyramidMatchClassifier(words=64).fit(frames(12), np.repeat(["a", "b"], 18))
    assert model.validation_.accuracy < 0.8


def test_a_fixed_camera_with_other_objects_gives_no_copies():
    images = [photo(0).copy() for _ in range(6)]
    boxes = [[[35 * i, 50, 35 * i + 20, 70]] for i in range(6)]
    for image, ((x1, y1, x2, y2),) in zip(images, boxes, strict=True):
        image[y1:y2, x1:x2] = 255
    assert len(set(SampleGroups(pw.Dataset.of(images, boxes).samples, range(6)).numbers)) == 6
    assert len(set(groups_of_images(images, np.zeros(6), range(6)))) == 6


def test_a_long_video_is_cut_into_stretches():
    panorama = np.asarray(Image.fromarray(texture(30, 120)).resize((720, 180), Image.BICUBIC))
    images = [panorama[:, x : x + 240] for x in range(0, 300, 3)]
    groups = SampleGroups(pw.Dataset.of(images, [[]] * 100).samples, range(100)).numbers
    assert 5 <= len(set(groups)) == np.count_nonzero(np.diff(groups)) + 1 <= 12


def test_a_pattern_names_the_groups(tmp_path):
    for number in range(12):
        folder = tmp_path / "ab"[number % 2]
        folder.mkdir(exist_ok=True)
        Image.fromarray(photo(number)).save(folder / f"slide{number // 4}-{number}.png")
    for part in pw.load_dataset(tmp_path, group=r"slide\d+").split(0.3):
        assert len(part) == 4 * len({path.name[:6] for path in part.images})
    for pattern, message in (("flight", "in no image's path"), ("*.png", "no regular expression")):
        with pytest.raises(pw.PartwiseError, match=message):
            pw.load_dataset(tmp_path, group=pattern).split()


def test_only_repeats_with_the_same_boxes_are_left_out():
    boxes = [[[20, 20, 90, 90]]] * 5 + [[[120, 20, 190, 90]]]
    assert SampleGroups(pw.Dataset.of(frames(2), boxes).samples, range(6)).distinct() == [0, 3, 5]


def test_parts_that_differ_only_by_a_speck_can_be_split():
    images = [photo(0).copy() for _ in range(16)]
    for index, image in enumerate(images):
        image[50, 60 + index] = 255
    parts = pw.LabelledImages(images, np.array(["good", "bad"] * 8)).split(0.25)
    assert min(parts[0].classes.values()) >= 4 and list(parts[1].classes) == ["bad", "good"]
    boxed = pw.Dataset.of(images, [[[40, 40, 90, 60]]] * 16)
    assert [len(part) for part in boxed.split(0.25)] == [12, 4]
    assert SampleGroups(boxed.samples, range(16)).distinct() == [0, 4, 8, 12]
