import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import partwise as pw
from support import assert_same_detections


def test_a_saved_detector_is_the_same_detector(detector, model_file, figures, tmp_path):
    loaded, image = pw.load(model_file), figures[1][0].image
    assert_same_detections(loaded.detect(image, threshold=0), detector.detect(image, threshold=0))
    assert loaded.validation_ == detector.validation_
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model_file.read_bytes()


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_noticed(model_file, tmp_path, where, cut):
    content = bytearray(model_file.read_bytes())
    position = int(where**4 * len(content))
    content[position] ^= 0x11
    (tmp_path / "bad").write_bytes(content[:position] if cut else content)
    with pytest.raises(pw.PartwiseError, match="bad: "):
        pw.load(tmp_path / "bad")


def test_a_newer_format_asks_for_an_upgrade(model_file, tmp_path):
    with safe_open(model_file, "numpy") as file:
        header = json.loads(file.metadata()["partwise"]) | {"format": 99}
    save_file(load_file(model_file), tmp_path / "new", {"partwise": json.dumps(header)})
    with pytest.raises(pw.PartwiseError, match=r"format 99.*upgrade"):
        pw.load(tmp_path / "new")


def test_other_files_are_no_models(tmp_path):
    save_file({"weights": np.zeros(3)}, tmp_path / "network")
    (tmp_path / "empty").touch()
    for name, message in [
        ("network", "no Partwise model"),
        ("empty", "is no model"),
        ("gone", "cannot be opened"),
    ]:
        with pytest.raises(pw.PartwiseError, match=message):
            pw.load(tmp_path / name)


def test_a_failed_save_leaves_the_old_file(detector, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(pw.PartwiseError, match="No space left"):
        detector.save(tmp_path / "model")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model", "old")]
