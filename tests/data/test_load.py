import json

import numpy as np
import pytest
from PIL import Image

import partwise as pw

BOX = [10, 20, 40, 60]


def picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (80, 100)).save(path)


def coco(path, file_name="a.jpg", **changes):
    entry = {"image_id": 7, "category_id": 900, "bbox": [10, 20, 30, 40]} | changes
    document = {
        "images": [{"id": 7, "file_name": file_name}],
        "annotations": [entry],
        "categories": [{"id": 900, "name": " cat "}, {"id": 0, "name": "unused"}],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document), "utf-8-sig")
    return path


def voc(path, xmin="11", extra=""):
    corners = f"<xmin>{xmin}</xmin><ymin>21</ymin><xmax>40</xmax><ymax>60</ymax>"
    part = f"<part><name>head</name><bndbox>{corners}</bndbox></part>"
    entry = f"<object><name> cat </name>{extra}{part}<bndbox>{corners}</bndbox></object>"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<annotation><filename>old.jpg</filename>{entry}</annotation>")
    return path


@pytest.mark.parametrize(
    "name", ["a.jpg", "images/a.jpg", "C:\\Users\\me\\A.JPG", "/home/me/a.jpeg"]
)
def test_coco(tmp_path, name):
    picture(tmp_path / "images/a.jpg")
    (sample,) = pw.load_dataset(coco(tmp_path / "labels.json", name, iscrowd=1))
    assert sample.image == tmp_path / "images/a.jpg"
    assert (sample.boxes.tolist(), sample.labels.tolist(), sample.crowd.tolist()) == (
        [BOX],
        ["cat"],
        [True],
    )


def test_voc_devkit_with_splits(tmp_path):
    for stem in "abc":
        picture(tmp_path / f"JPEGImages/{stem}.jpg")
        voc(tmp_path / f"Annotations/{stem}.xml", extra="<difficult>1</difficult>" * (stem == "c"))
    (tmp_path / "ImageSets/Main").mkdir(parents=True)
    (tmp_path / "ImageSets/Main/train.txt").write_text("a\r\n\r\nb\r\n")
    (tmp_path / "ImageSets/Main/val.txt").write_text("c")
    assert pw.load_dataset(tmp_path).classes == {"cat": 3}
    assert len(pw.load_dataset(tmp_path / "Annotations")) == 3
    assert [s.boxes.tolist() for s in pw.load_dataset(tmp_path, split="train")] == [[BOX], [BOX]]
    assert pw.load_dataset(tmp_path, prefer=("test", "val"))[0].difficult.tolist() == [True]
    with pytest.raises(pw.PartwiseError, match="no split 'test'; choose among train, val"):
        pw.load_dataset(tmp_path, split="test")


def test_images_elsewhere(tmp_path):
    picture(tmp_path / "far/away/a.jpg")
    labels = coco(tmp_path / "labels/a.json")
    with pytest.raises(pw.PartwiseError, match=r"a\.jpg was not found.*--images"):
        pw.load_dataset(labels)
    assert len(pw.load_dataset(labels, images=tmp_path / "far")) == 1


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: coco(path / "a.json", category_id=5), "annotation 1: category 5"),
        (lambda path: coco(path / "a.json", image_id=5), "annotation 1: image 5"),
        (lambda path: coco(path / "a.json", bbox=[1, 2]), "annotation 1"),
        (lambda path: coco(path / "a.json", bbox=[1, 2, 3, np.nan]), "finite"),
        (lambda path: (path / "a.json").write_text('{"images"'), "not valid JSON"),
        (lambda path: voc(path / "a.xml", xmin="left"), "<xmin> is 'left'"),
        (
            lambda path: (path / "a.xml").write_text(
                '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>'
            ),
            "not XML that can be read",
        ),
        (lambda path: None, "holds no"),
    ],
)
def test_bad_annotations_are_explained(tmp_path, write, message):
    picture(tmp_path / "a.jpg")
    write(tmp_path)
    with pytest.raises(pw.PartwiseError, match=message):
        pw.load_dataset(tmp_path)


def test_split_is_a_seeded_partition():
    data = pw.Dataset.of([f"{i}.jpg" for i in range(20)], [[]] * 20)
    train, test = ([sample.image for sample in part] for part in data.split(0.25, random_state=1))
    assert len(test) == 5 and len({*train, *test}) == 20
    assert test == [sample.image for sample in data.split(0.25, random_state=1)[1]]
    assert test != [sample.image for sample in data.split(0.25, random_state=2)[1]]


def test_arrays_are_checked():
    assert pw.Dataset.of(["a"], [[40, 60, 10, 20]])[0].boxes.tolist() == [BOX]
    with pytest.raises(pw.PartwiseError, match="2 images, 1 lists of boxes"):
        pw.Dataset.of(["a", "b"], [[]])
    with pytest.raises(pw.PartwiseError, match="image 0: there are 1 boxes but 2 labels"):
        pw.Dataset.of(["a"], [[BOX]], [["cat", "dog"]])
