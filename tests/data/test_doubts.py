"""Data that would be learned wrongly if it were taken at its word."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import partwise as pw
from annotations import BOX, coco, picture, voc, write, yolo
from partwise.detection.training.examples import training_images
from partwise.detection.training.images import prepare
from partwise.detection.training.options import TrainingOptions
from partwise.detection.training.regions import cut_into_regions
from partwise.images.pixels import read_pixels
from support import discs, shapes


def marked_photo(path, orientation):
    """White within BOX as it is stored. Gives the same box as it is shown."""
    stored, exif = Image.new("L", (80, 100)), Image.Exif()
    stored.paste(255, BOX)
    exif[0x0112] = orientation
    stored.save(path, exif=exif)
    shown = ImageOps.exif_transpose(Image.open(path))
    np.testing.assert_array_equal(read_pixels(path)[..., 0], shown)
    return list(shown.getbbox()), shown.size


@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_land_on_the_object_of_a_turned_photo(tmp_path, orientation):
    shown, size = marked_photo(tmp_path / "a.png", orientation)
    options = {} if orientation > 4 else {"boxes_on": "stored"}
    with warnings.catch_warnings(action="error"):
        assert pw.load_dataset(coco(tmp_path, "a.png"), **options)[0].boxes.tolist() == [shown]
    with warnings.catch_warnings(record=True, action="always") as doubts:
        assert pw.load_dataset(coco(tmp_path, "a.png", size, shown))[0].boxes.tolist() == [shown]
    assert ["--boxes-on stored" in str(one.message) for one in doubts] == [True] * (
        orientation <= 4
    )


@pytest.mark.parametrize(
    ("size", "written", "frame", "expected"),
    [
        ((160, 200), [20, 40, 80, 120], None, BOX),
        ((160, 100), [20, 20, 160, 60], None, [10, 20, 80, 60]),
        ((999, 500), BOX, None, BOX),
        ((100, 80), BOX, None, BOX),
        ((8, 10), BOX, None, BOX),
        ((160, 200), BOX, "upright", BOX),
        ((160, 100), BOX, "recorded", [5, 20, 20, 60]),
    ],
)
def test_a_recorded_size_that_disagrees(tmp_path, size, written, frame, expected):
    picture(tmp_path / "a.jpg")
    with warnings.catch_warnings(record=True, action="always") as doubts:
        data = pw.load_dataset(coco(tmp_path, "a.jpg", size, written), boxes_on=frame)
    assert data[0].boxes.tolist() == [expected]
    assert ["--boxes-on" in str(one.message) for one in doubts] == [True] * (frame is None)


def test_an_image_without_an_annotation_is_left_out_and_counted(tmp_path):
    for stem in "abc":
        picture(tmp_path / f"images/{stem}.jpg")
    voc(tmp_path, "a.jpg")
    with pytest.warns(pw.PartwiseWarning, match="2 files .*no annotation"):
        assert len(pw.load_dataset(tmp_path)) == 1


def test_missing_images_stop_the_reading_unless_skipped(tmp_path):
    picture(tmp_path / "a.jpg")
    for name in ("a.jpg", "b.jpg"):
        voc(tmp_path, name)
    with pytest.raises(pw.PartwiseError, match=r"b\.jpg was not found.*--skip-missing"):
        pw.load_dataset(tmp_path)
    with pytest.warns(pw.PartwiseWarning, match=r"b\.xml: left out"):
        assert len(pw.load_dataset(tmp_path, skip_missing=True)) == 1


COPIES = [f"{photo}_jpg.rf.{copy}ab.jpg" for copy in range(3) for photo in range(10)]


def photos_of(images):
    return {Path(image).name.split("_")[0] for image in images}


def test_copies_of_a_photo_stay_on_one_side_of_a_split():
    train, test = pw.Dataset.of(COPIES, [[]] * 30).split(0.3)
    assert (len(test), photos_of(s.image for s in train) & photos_of(s.image for s in test)) == (
        9,
        set(),
    )
    train, test = pw.LabelledImages(COPIES, np.array(["a", "b"] * 15)).split(0.4)
    assert (len(test), photos_of(train.images) & photos_of(test.images)) == (12, set())


def test_copies_of_a_photo_share_a_fold(tmp_path, monkeypatch):
    paths = [picture(tmp_path / name) for name in COPIES]
    data = pw.Dataset.of(paths, [[BOX]] * 30)
    prepared = prepare(data, [(80, 100)] * 30, ["object"], TrainingOptions())
    regions = cut_into_regions(prepared.images, ["object"], 8, prepared.options.images)
    images = training_images(regions, ["object"], np.random.default_rng(0))
    pairs = {(image.region.source.name[0], image.fold) for image in images}
    assert len(pairs) == 10 and len({fold for _, fold in pairs}) == 5

    def learn(self, data, rng):
        raise StopIteration(data.folds)

    monkeypatch.setattr(pw.ImageClassifier, "_learn", learn)
    with pytest.raises(StopIteration) as stop:
        pw.ImageClassifier().fit(paths, ["a", "b"] * 15)
    assert len(set(zip(np.arange(30) % 10, stop.value.value, strict=True))) == 10


def test_an_export_with_leaked_and_stretched_copies(tmp_path):
    for split, names in (("train", COPIES[:3]), ("valid", COPIES[10:11])):
        for name in names:
            picture(tmp_path / split / "images" / name, (64, 64))
            yolo(tmp_path / split, name)
    with pytest.warns(pw.PartwiseWarning) as doubts:
        assert photos_of(s.image for s in pw.load_dataset(tmp_path, split="train")) == {"1", "2"}
    leaked, stretched = (str(one.message) for one in doubts)
    assert "--stretch" in stretched and COPIES[0] in leaked


def test_evaluating_on_training_images_is_pointed_out(detector, figures):
    with pytest.warns(pw.PartwiseWarning, match="trained on 2 of these 12 images"):
        detector.evaluate(pw.Dataset([*figures[1], figures[0][0], figures[0][1]]))
    images, labels = shapes(5)
    classifier = pw.ObjectToClassClassifier(objects=4).fit(images[:12], labels[:12])
    with pytest.warns(pw.PartwiseWarning, match="trained on 2 of these 5 images"):
        classifier.evaluate(images[10:], labels[10:])


def test_a_model_of_stretched_images_works_on_the_originals(tmp_path):
    def stretched(data, size):
        images = [np.asarray(Image.fromarray(sample.image).resize(size)) for sample in data]
        return pw.Dataset.of(images, [s.boxes * np.tile(size, 2) / 160 for s in data], "disc")

    originals = stretched(discs(6, seed=50), (480, 160))
    assert pw.Detector().fit(discs(10)).evaluate(originals).ap50 < 0.5
    pw.Detector(stretch=True).fit(discs(10)).save(tmp_path / "model")
    assert pw.load(tmp_path / "model").evaluate(originals).ap50 > 0.95
    with pytest.raises(pw.PartwiseError, match="stretched to one square"):
        pw.Detector(stretch=True).fit(originals)


def test_the_command_lists_every_doubt_by_file(cli, tmp_path):
    for stem in "abcd":
        picture(tmp_path / f"data/{stem}.jpg", (80, 100 + (stem != "b") * ord(stem)))
    whole = (tmp_path / "data/d.jpg").read_bytes()
    (tmp_path / "data/d.jpg").write_bytes(whole[:-200])
    rows = [
        "a.jpg,cat,40,60,10,20",
        "a.jpg,Cat,5,5,5,5",
        "b.jpg,cat,0,0,200,50",
        "d.jpg,,,,,",
        "e.jpg,cat,1,2,3,4",
    ]
    write(tmp_path / "data/labels.csv", "\n".join(["image,class,x1,y1,x2,y2", *rows]))
    record = json.loads(cli("dataset", "data", "--json").stdout)
    assert (record["images"], record["boxes"], record["classes"]) == (3, 3, {"Cat": 1, "cat": 2})
    listed = [f"{Path(doubt['file']).as_posix()}: {doubt['what']}" for doubt in record["doubts"]]
    for start in [
        "data/labels.csv: left out: its image e.jpg",
        "data/a.jpg: swapped",
        "data/a.jpg: a box has no area",
        "data/b.jpg: a box reaches outside",
        "data/c.jpg: has no annotation",
        "data/d.jpg: cannot be read",
        "data: 'Cat', 'cat' are separate",
    ]:
        assert sum(line.startswith(start) for line in listed) == 1, start
    assert "csv: 3 images, 3 boxes" in cli("dataset", "data").stdout


def test_a_label_does_not_take_the_image_of_another_split(tmp_path):
    picture(tmp_path / "val/images/1.jpg")
    for split in ("train", "val"):
        yolo(tmp_path / split, "1.jpg")
    with pytest.raises(
        pw.PartwiseError, match=r"train[/\\]labels[/\\]1\.txt: its image 1 was not found"
    ):
        pw.load_dataset(tmp_path)
