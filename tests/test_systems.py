"""What differs between operating systems."""

import json
import sys
import threading
from pathlib import Path

import pytest
from PIL import Image
from threadpoolctl import threadpool_info

import partwise as pw
from partwise._util.files import as_file_name, replacing
from partwise._util.system import on_one_thread
from support import discs
from systems import WINDOWS

RELEASED = Path(__file__).parent / "models/format-2/detector.partwise"
only_windows = pytest.mark.skipif(not WINDOWS, reason="concerns only Windows")


def test_names_outside_ascii(cli, tmp_path):
    (folder := tmp_path / "Żółw 写真").mkdir()
    Image.fromarray(discs(1)[0].image).save(folder / "Ωμέγα.png")
    pw.load(RELEASED).save(folder / "モデル")
    outputs = "--draw", "рисунки", "--counts", "数.csv", "--export", "coco", "-o", "é.json"
    assert "Ωμέγα.png" in cli("predict", folder / "モデル", folder, *outputs).stdout
    assert "Ωμέγα.png" in (tmp_path / "数.csv").read_text("utf-8")
    assert len(list((tmp_path / "рисунки").iterdir())) == 1
    written = json.loads((tmp_path / "é.json").read_text("utf-8"))
    assert written["images"][0]["file_name"] == "Żółw 写真/Ωμέγα.png"
    assert len(pw.load_dataset(tmp_path / "é.json")[0].boxes) == 3
    assert "ない" in cli("predict", "ない", folder, status=2).stderr


@pytest.mark.parametrize(
    ("name", "safe"), [("CON", "_CON"), ("aux.jpg", "_aux.jpg"), ("console", "console")]
)
def test_names_that_windows_reserves_are_avoided_everywhere(name, safe):
    assert as_file_name(name) == safe


def test_a_file_is_replaced_although_a_reader_has_it_for_a_moment(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with path.open() as reader, replacing(path) as scratch:
        scratch.write_text("new")
        threading.Timer(0.05, reader.close).start()
    assert path.read_text() == "new"


def test_a_loaded_model_does_not_hold_its_file(tmp_path):
    pw.load(RELEASED).save(tmp_path / "model")
    held = pw.load(tmp_path / "model")
    held.save(tmp_path / "model")
    (tmp_path / "model").unlink()
    assert len(held.detect(discs(1)[0].image)) == 3


@pytest.mark.skipif(sys.platform == "darwin", reason="NumPy uses Apple's own BLAS there")
def test_numpys_threads_can_be_held_to_one():
    with on_one_thread("blas"):
        assert [one["num_threads"] for one in threadpool_info() if "numpy" in one["filepath"]] == [
            1
        ]


@only_windows
def test_a_device_is_no_output():
    with pytest.raises(pw.PartwiseError, match="not an ordinary file"):
        pw.load(RELEASED).save("aux")


@only_windows
def test_patterns_are_expanded_where_no_shell_does_it(cli, tmp_path):
    for name in ("a.png", "b.png"):
        Image.fromarray(discs(1)[0].image).save(tmp_path / name)
    assert len(cli("predict", RELEASED, "*.png", "--json").stdout.splitlines()) == 2
