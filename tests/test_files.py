"""Outputs that are replaced, stopped, or written by two runs at once."""

import os
import sys

import pytest

import partwise as pw
from annotations import BOX, picture, write
from partwise._util.files import growing, replacing
from partwise.data.export import Record, exporting
from systems import WINDOWS, needs_links

TARGETS = [
    ("coco", "out"),
    ("voc", "out"),
    ("yolo", "out"),
    ("csv", "out"),
    ("csv", "out.csv"),
    ("coco", "out.json"),
]


@pytest.fixture
def data(tmp_path):
    return pw.Dataset.of([picture(tmp_path / f"in/{name}.png") for name in "ab"], [[BOX]] * 2)


@pytest.mark.parametrize("how", ["replacing", "growing"])
@needs_links
def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path, how):
    write(real := tmp_path / "far/real", "old").chmod(0o640)
    (link := tmp_path / "link").symlink_to(real)
    with {"replacing": replacing, "growing": growing}[how](link) as output:
        output("new") if callable(output) else output.write_text("new")
    assert link.is_symlink() and (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
    assert os.listdir(real.parent) == ["real"]  # noqa: PTH208


@pytest.mark.skipif(not WINDOWS, reason="only Windows refuses to replace an open file")
def test_counts_that_are_open_elsewhere_lose_nothing(tmp_path):
    path = write(tmp_path / "n.csv", "old")
    with (
        path.open(),
        pytest.raises(pw.PartwiseError, match=r"n\.csv\.partial"),
        growing(path) as add,
    ):
        add("new")
    assert (path.read_text(), (tmp_path / "n.csv.partial").read_text()) == ("old", "new")


# On Windows, a run cannot replace the file that another is still writing; see the test above.
@pytest.mark.parametrize("earlier", [True] if WINDOWS else [False, True])
def test_two_runs_never_mix_their_rows(tmp_path, earlier):
    path = write(tmp_path / "n.csv", "old\n") if earlier else tmp_path / "n.csv"
    with growing(path) as first, growing(path) as second:
        for _ in range(3):
            first("a\n")
            second("longer\n")
    assert path.read_text() in ("a\n" * 3, "longer\n" * 3) and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("format", "name"), TARGETS)
def test_of_two_exports_to_one_name_the_later_is_refused(tmp_path, data, format, name):
    with (
        pytest.raises(pw.PartwiseError, match="is kept"),
        exporting(format, tmp_path / name, ["object"]) as later,
        exporting(format, tmp_path / name, ["object"]) as earlier,
    ):
        later(Record(data[0], data[0].name))
        earlier(Record(data[1], data[1].name))
    assert [sample.image.stem for sample in pw.load_dataset(tmp_path / name)] == ["b"]


@pytest.mark.parametrize(("format", "name"), TARGETS)
@pytest.mark.parametrize("keep", [False, True])
def test_a_stopped_export_leaves_nothing_under_its_name(
    tmp_path, data, format, name, keep, recwarn
):
    with (
        pytest.raises(KeyboardInterrupt),
        exporting(format, tmp_path / name, ["object"], keep_unfinished=keep) as add,
    ):
        add(Record(data[0], data[0].name))
        raise KeyboardInterrupt
    assert {path.name for path in tmp_path.iterdir()} == {"in", *[f"{name}.partial"] * keep}
    assert len(recwarn) == keep
    data.export(format, tmp_path / name)
    assert len(pw.load_dataset(tmp_path / name)) == 2


def test_an_empty_folder_is_filled_and_not_replaced(tmp_path, data):
    (folder := tmp_path / "out").mkdir(0o750)
    before = folder.stat()
    data.export("voc", folder)
    assert (folder.stat().st_ino, folder.stat().st_mode) == (before.st_ino, before.st_mode)
    assert sorted(path.name for path in folder.iterdir()) == ["Annotations", "JPEGImages"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
@pytest.mark.parametrize(("format", "name"), TARGETS)
def test_a_name_that_is_not_utf8_is_read_back(tmp_path, format, name):
    image = picture(tmp_path / os.fsdecode(b"in/caf\xe9.png"))
    pw.Dataset.of([image], [[BOX]]).export(format, tmp_path / name)
    assert pw.load_dataset(tmp_path / name)[0].boxes.tolist() == [BOX]
