"""Labels that are not read never become a classifier, and class folders stay class folders."""

import json
import re
from pathlib import Path

import pytest

import partwise as pw
from annotations import coco, picture, write


def folders(root, *names):
    for name in names:
        for stem in "ab":
            picture(root / name / f"{stem}.png")
    return root


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("label_2/a.txt", "Car 0.00 0 0.00 20.00 10.00 60.00 40.00 0 0 0 0 0 0 0"),
        ("gt/gt.txt", "1,1,20,10,40,30,1,1,1"),
        ("faces.txt", "day/a.png\n1\n449 330 122 149 0 0 0 0 0 0"),
        ("day/a.txt", "684,8,273,116,0,0,0,0"),
        ("day/a.txt", "12.5 40.25\n60 70"),
        ("day/a.png.json", '{"objects": [{"points": {"exterior": [[1, 2], [3, 4]]}}]}'),
        ("metadata.jsonl", '{"file_name": "day/a.png", "objects": {"bbox": [[1, 2, 3, 4]]}}'),
        ("table.csv", 'image,label,bbox\nday/a.png,cat,"[1, 2, 3, 4]"'),
        ("day/a.xml", '<Regions><Vertex X="3" Y="4"/></Regions>'),
        ("day/cats.tfrecord", "\0"),
        ("day/a.mat", "MATLAB"),
        ("RoiSet.zip", "PK"),
    ],
)
def test_unread_annotations_are_refused_by_name(tmp_path, name, text):
    write(folders(tmp_path, "day", "night") / name, text)
    with pytest.raises(
        pw.PartwiseError, match=re.escape(f"{Path(name)} are in a format that is not read")
    ):
        pw.load_dataset(tmp_path)
    assert pw.load_dataset(tmp_path, format="class-folders").classes == {"day": 2, "night": 2}


def test_unread_annotations_beside_read_ones_are_a_doubt(tmp_path):
    coco(folders(tmp_path, "train", "test") / "train", "a.png")
    write(tmp_path / "test/cats.tfrecord", "\0")
    with pytest.warns(pw.PartwiseWarning) as doubts:
        pw.load_dataset(tmp_path)
    assert any("cats.tfrecord: seems to hold" in str(doubt.message) for doubt in doubts)


@pytest.mark.parametrize(
    "names", [("train", "valid", "test"), ("train2017", "val2017"), ("images", "outlines"), ()]
)
def test_folders_that_are_no_classes(tmp_path, names):
    write(folders(tmp_path, *names) / "answers.csv", "id,breed\na,pug")
    with pytest.raises(pw.PartwiseError, match=r"holds no annotations, and .*answers\.csv"):
        pw.load_dataset(tmp_path)


@pytest.mark.parametrize(
    "names", [("bus", "train"), ("mask", "no_mask"), ("beach", "test_tube", "train_station")]
)
def test_classes_with_odd_names_among_stray_files(tmp_path, names):
    strays = {
        "README.txt": "Counts by year: 10 20 30 40",
        "labels.txt": "0 bus\n1 train",
        "credits.csv": "file,photographer,taken\na.png,me,2020-01-02 10:11:12",
        "info.json": '{"version": 2, "size": [224, 224]}',
        f"{names[0]}/a.txt": "a photo of 2 things",
    }
    for name, text in strays.items():
        write(tmp_path / name, text)
    assert pw.load_dataset(folders(tmp_path, *names)).classes == dict.fromkeys(names, 2)


def test_splits_of_class_folders_with_longer_names(tmp_path, cli):
    folders(tmp_path, "training_set/cat", "training_set/dog", "test_set/cat")
    record = json.loads(cli("dataset", ".", "--json").stdout)
    assert (record["classes"], record["splits"]) == ({"cat": 4, "dog": 2}, {"train": 4, "test": 2})


def test_classes_are_renamed_and_merged(tmp_path, cli):
    folders(tmp_path / "kinds", "bus", "minibus", "car")
    rows = [f"a.png,{name},{i},2,30,40" for i, name in enumerate(["bus", "minibus", "car"])]
    write(tmp_path / "boxes/a.csv", "\n".join(["image,class,x1,y1,x2,y2", *rows]))
    picture(tmp_path / "boxes/a.png")
    for source, each in (("kinds", 2), ("boxes", 1)):
        renamed = pw.load_dataset(tmp_path / source, rename={"minibus": "bus", "car": "minibus"})
        assert renamed.classes == {"bus": 2 * each, "minibus": each}
        done = cli("dataset", source, "--rename", "minibus=bus, car = minibus", "--json")
        assert json.loads(done.stdout)["classes"] == renamed.classes
        with pytest.raises(pw.PartwiseError, match="has no class 'van'; choose among bus"):
            pw.load_dataset(tmp_path / source, rename={"van": "bus"})
    assert "OLD=NEW" in cli("dataset", "boxes", "--rename", "bus", status=2).stderr


@pytest.mark.parametrize(
    ("notes", "warned"),
    [("", False), ("Resize to 640x640 (Fit)", False), ("Resize (Stretch)", True)],
)
def test_square_images_alone_are_no_sign_of_stretching(tmp_path, notes, warned):
    for name in "ab":
        picture(tmp_path / f"train/{name}.png", (640, 640))
    write(tmp_path / "train/a.csv", "image,x1,y1,x2,y2\na.png,1,2,30,40\nb.png,1,2,30,40")
    write(tmp_path / "README.roboflow.txt", notes)
    for source in (tmp_path, tmp_path / "train"):
        assert any("--stretch" in doubt.what for doubt in pw.load_dataset(source).doubts) == warned
