"""data.yaml by Ultralytics' rules, and the rows that it writes."""

import json
import warnings
from dataclasses import replace

import pytest
import yaml

import partwise as pw
from annotations import BOX, picture, write

pytestmark = pytest.mark.filterwarnings("error::partwise.PartwiseWarning")
ROW = "0 0.3125 0.4 0.375 0.4"


def labelled(root, *names):
    for name in names:
        picture(root / f"images/{name}.png")
        write(root / f"labels/{name}.txt", ROW)


def members(path, split=None, **options):
    return {
        s.image.stem: (s.split, len(s.boxes)) for s in pw.load_dataset(path, split=split, **options)
    }


@pytest.mark.parametrize(
    ("place", "settings"),
    [
        ("set/data.yaml", "train: images/x\nval: images/y/1"),
        ("set/data.yaml", "train: [images/x/1, ./images/x/2/]\nvalidation: images/y"),
        ("set/data.yaml", "train: first.txt\nval: [lists/second.txt]\ntest:"),
        ("set/data.yaml", "train: ../images/x\nval: ../images/y\ntest: ../test/images"),
        ("set/data.yaml", "path: /elsewhere/set\ntrain: C:\\set\\images\\x\nval: images/y"),
        ("config/mine.yml", "path: ../set\ntrain: images/x\nval: images/y"),
        ("config/mine.yml", "path: ROOT/set\ntrain: images/x\nval: images/y"),
        ("mine.yaml", "train: set/images/x\nval: ROOT/set/images/y"),
    ],
)
def test_splits_as_folders_and_lists(tmp_path, place, settings):
    labelled(tmp_path / "set", "x/1/a", "y/1/c")
    picture(tmp_path / "set/images/x/2/b.png")
    write(tmp_path / "set/first.txt", "./images/x/1/a.png\r\n\r\nD:\\set\\images\\x\\2\\b.png\r\n")
    write(tmp_path / "set/lists/second.txt", "images/y/1/c.png")
    file = write(tmp_path / place, settings.replace("ROOT", str(tmp_path)) + "\nnames: [cat]")
    for source in (file, tmp_path):
        assert members(source) == {"a": ("train", 1), "b": ("train", 0), "c": ("val", 1)}
        assert members(source, "val") == {"c": ("val", 1)}
        assert pw.load_dataset(source).classes == {"cat": 2}


def test_the_file_that_was_named_is_read(tmp_path):
    labelled(tmp_path, "train/a")
    for name in ("cat", "dog"):
        write(tmp_path / f"{name}.yaml", f"train: images/train\nnames: [{name}]")
    assert pw.load_dataset(tmp_path / "dog.yaml").classes == {"dog": 1}
    with pytest.raises(pw.PartwiseError, match=r"cat\.yaml, .*dog\.yaml describe different"):
        pw.load_dataset(tmp_path)
    write(tmp_path / "data.yaml", "train: images/train\nnames: [bird]")
    assert pw.load_dataset(tmp_path).classes == {"bird": 1}
    assert pw.load_dataset(tmp_path / "labels/train").classes == {"bird": 1}


def test_two_splits_that_name_one_folder(tmp_path):
    labelled(tmp_path, "all/a_png.rf.1a", "held/b")
    write(
        tmp_path / "data.yaml",
        "train: images/all\nval: images/all\nnames: [cat]\ntest: images/held",
    )
    assert members(tmp_path) == {"a_png.rf.1a": ("train", 1), "b": ("test", 1)}
    assert members(tmp_path, "train") == {"a_png.rf.1a": ("train", 1)}
    with pytest.warns(pw.PartwiseWarning, match="training images are in its validation"):
        assert members(tmp_path, "val") == {"a_png.rf.1a": ("val", 1)}


def test_images_in_no_split_are_counted(tmp_path, cli):
    labelled(tmp_path, "train/a", "val/b", "train2/c", "train2/d")
    write(tmp_path / "data.yaml", "train: images/train\nval: images/val\nnames: [cat]")
    for source, images in ((".", 4), ("data.yaml", 2)):
        record = json.loads(cli("dataset", source, "--json").stdout)
        assert (record["images"], record["in_no_split"]) == (images, 2)
        assert "in no split: 2 images" in cli("dataset", source).stdout
        with pytest.warns(pw.PartwiseWarning, match="2 files .* in no split"):
            assert members(tmp_path / source, "train") == {"a": ("train", 1)}


def test_a_split_without_labels_is_no_background(tmp_path):
    labelled(tmp_path, "train/a")
    picture(tmp_path / "images/test/b.png")
    write(tmp_path / "data.yaml", "train: images/train\ntest: images/test\nnames: [cat]")
    with pytest.warns(pw.PartwiseWarning, match="split without any label file"):
        assert members(tmp_path) == {"a": ("train", 1)}


def test_background_folders_without_a_data_yaml(tmp_path):
    labelled(tmp_path, "train/cats/a", "val/c")
    for name in ("images/train/empty/b", "images/test/d", "runs/plot"):
        picture(tmp_path / f"{name}.png")
    write(tmp_path / "classes.txt", "cat")
    assert members(tmp_path) == {"a": ("train", 1), "b": ("train", 0), "c": ("val", 1)}


def test_images_elsewhere_keep_their_splits(tmp_path):
    labelled(tmp_path / "set", "x/a", "y/b")
    (tmp_path / "set/images").rename(tmp_path / "far")
    file = write(tmp_path / "set/data.yaml", "train: images/x\nval: images/y\nnames: [cat]")
    assert members(file, images=tmp_path / "far") == {"a": ("train", 1), "b": ("val", 1)}


def test_clips_that_name_their_frames_alike(tmp_path):
    labelled(tmp_path, "one/f", "two/f")
    write(tmp_path / "obj.names", "cat")
    write(tmp_path / "train.txt", "data/images/one/f.png")
    write(tmp_path / "test.txt", "data/images/two/f.png")
    for split, clip in (("train", "one"), ("test", "two")):
        assert [s.image.parent.name for s in pw.load_dataset(tmp_path, split=split)] == [clip]


@pytest.mark.parametrize(
    ("row", "settings", "doubt"),
    [
        (f"{ROW} 0.9 17", "", False),
        (f"{ROW} 17", "", False),
        (f"{ROW} 0.9 1", "", True),
        (f"{ROW} 0.2 0.3 0.4 0.5", "kpt_shape: [2, 2]", False),
        (f"{ROW} 0.2 0.3 2 0 0 0 0.9 4", "kpt_shape: [2, 3]", False),
        (f"{ROW} 0.2 0.3 2 0 0 0", "", True),
        (ROW + " 0.2 0.3 0.87" * 17 + " 0.9", "", True),
        ("0 0.125 0.2 0.5 0.2 0.3 0.6 0.9", "", False),
        ("0 0.125 0.2 0.5 0.2 0.5 0.6 0.125 0.6 0.9 3", "", False),
    ],
)
def test_rows_with_keypoints_confidences_and_track_ids(tmp_path, row, settings, doubt):
    labelled(tmp_path, "a")
    write(tmp_path / "labels/a.txt", row)
    write(tmp_path / "data.yaml", f"names: [cat]\n{settings}")
    with warnings.catch_warnings(action="ignore"):
        data = pw.load_dataset(tmp_path)
    assert (data[0].boxes.tolist(), bool(data.doubts)) == ([BOX], doubt)


def test_empty_files(tmp_path):
    labelled(tmp_path, "a")
    write(tmp_path / "classes.txt", "\n")
    with pytest.warns(pw.PartwiseWarning, match="called by number"):
        assert pw.load_dataset(tmp_path).classes == {"0": 1}
    write(tmp_path / "labels/a.txt", "")
    with pytest.warns(pw.PartwiseWarning, match="every label file is empty"):
        assert members(tmp_path) == {"a": (None, 0)}


@pytest.mark.parametrize(
    ("splits", "train", "val", "test"),
    [
        (["trainval", "test"], "0", "0", "1"),
        ([None, "test"], "0", "0", "1"),
        (["train", None, "val"], "0", "2", ""),
        (["day", "night", "val"], "01", "2", ""),
        ([None, None], "01", "01", ""),
        (["test"], "", "0", "0"),
    ],
)
def test_an_export_is_as_ultralytics_loads_it(tmp_path, splits, train, val, test):
    images = [picture(tmp_path / f"{i}.{'png' if i else 'ppm'}") for i in range(len(splits))]
    data = pw.Dataset.of(images, [[BOX]] * len(splits))
    pw.Dataset([replace(s, split=own) for s, own in zip(data, splits, strict=True)]).export(
        "yolo", tmp_path / "out"
    )
    settings = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert {"train", "val", "names"} <= settings.keys()
    for split, stems in (("train", train), ("val", val), ("test", test)):
        folders = settings.get(split) or []
        folders = [folders] if isinstance(folders, str) else folders
        files = sorted(f for one in folders for f in (tmp_path / "out" / one).rglob("*.png"))
        assert "".join(file.stem for file in files) == stems
        for file in files:
            label = file.with_name(f"{file.stem}.txt").as_posix().replace("/images/", "/labels/")
            assert (tmp_path / label).read_text().startswith("0 0.3125")
