import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

import partwise as pw
from annotations import picture, voc

edges = st.integers(0, 320).map(lambda quarters: quarters / 4)
labels = st.sampled_from(["cat", "no", "7", "=1+1", "'-x", 'a, "b"', "猫 <&>"])
objects = st.lists(st.tuples(st.tuples(edges, edges, edges, edges), labels), min_size=1, max_size=4)


@pytest.mark.parametrize("target", ["coco", "voc", "yolo", "csv", "coco.json", "csv.csv"])
@given(st.lists(objects, min_size=2, max_size=2))
def test_no_box_is_lost(tmp_path, target, drawn):
    images = [picture(tmp_path / name) for name in ("one/a.jpg", "two/a.jpg", "one/empty.png")]
    boxes, names = ([[pair[i] for pair in own] for own in [*drawn, []]] for i in (0, 1))
    splits = zip(pw.Dataset.of(images, boxes, names), ("train", "test", "train"), strict=True)
    data = pw.Dataset([replace(sample, split=split) for sample, split in splits])
    output = Path(tempfile.mkdtemp(dir=tmp_path), target)
    data.export(Path(target).stem, output)
    again = sorted(pw.load_dataset(output), key=lambda s: (not len(s.boxes), s.split == "test"))
    for before, after in zip(data, again, strict=True):
        np.testing.assert_allclose(after.boxes, before.boxes, atol=0.011)
        assert after.labels.tolist() == before.labels.tolist()
        assert after.split == (None if target == "coco.json" else before.split)


def test_the_command_exports_and_overwrites_nothing(cli, tmp_path):
    picture(tmp_path / "data/a.jpg")
    voc(tmp_path / "data", "a.jpg")
    cli("dataset", "data", "--export", "coco", "-o", "out")
    assert COCO(tmp_path / "out/annotations.json").anns[1]["bbox"] == [10, 20, 30, 40]
    assert "is kept" in cli("dataset", "data", "--export", "voc", "-o", "data", status=2).stderr
    assert "go together" in cli("dataset", "data", "--export", "voc", status=2).stderr
