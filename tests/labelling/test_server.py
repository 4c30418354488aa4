import io
import json
import re
import signal
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import partwise as pw
from labelling_client import mark, until
from partwise import _core
from partwise.images.video import VideoFrame, VideoWriter
from partwise.labelling.learner import extended, has_levelled_off
from support import dim, discs, texture, write_coco, write_huge
from systems import KILL, limit_file_size, needs_size_limit

pytestmark = pytest.mark.filterwarnings("ignore:.*no annotation")
BOX, OTHER = [10.0, 20.0, 50.0, 70.0], [80.0, 80.0, 120.0, 130.0]


def found(image, boxes):
    """The fraction of `boxes` that are suggested."""
    shown = [one["box"] for one in image["suggestions"] if one["score"] >= 0.5]
    return (_core.nearest(boxes, np.reshape(shown, (-1, 4)))[0] >= 0.5).mean()


def test_three_boxes_give_suggestions_and_leaving_gives_the_files(start, photos, truth, cli):
    server, boxes = start(photos), list(truth.values())
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", server.address)
    server.put(0, boxes[0][:2])
    assert server.settled(1)["suggestions"] == []
    server.put(0, boxes[0][2:])
    assert found(server.settled(1), boxes[1]) > 0.6
    assert found(server.settled(0), boxes[0]) == 0  # They are marked already.

    server.put(0, [], finished=True)
    server.put(2, boxes[2], finished=True)
    assert found(server.settled(1), boxes[1]) == 1
    supports = server.ask("images/1/supports?box=" + ",".join(map(str, boxes[1][0])))
    assert supports
    for one in supports:
        assert np.abs(truth[one["name"]] - one["box"]).max(axis=1).min() < 0.01
    errors = server.stop()

    assert str(photos / "partwise-labels.json") in errors
    data = pw.load_dataset(photos / "partwise-labels.json")
    assert [len(sample.boxes) for sample in data] == [3, 3]  # No suggestion became a label.
    assert len(COCO(photos / "partwise-labels.json").anns) == 6
    assert len(pw.load(photos / "partwise-labels.partwise").detect(photos / "05.png")) == 3
    cli("train", photos, "-o", "again.partwise")


def test_a_huge_image_is_shown_and_searched_where_the_user_looks(start, tmp_path):
    near, far = discs(2, size=512, per_image=9)
    (folder := tmp_path / "slides").mkdir()
    write_huge(folder / "slide.tif", {0: near.image, 102_400: far.image})
    server = start(folder)
    marks = [*map(mark, near.boxes), mark([0, 0, 512, 512], "finished")]
    server.ask("images/0", {"marks": dict(enumerate(marks))})
    tile = Image.open(io.BytesIO(server.fetch("images/0/contrast/0/0/0/0")[1]))
    assert np.abs(np.asarray(tile, int)[:, :512] - near.image).mean() < 4
    server.ask("images/0/status?box=102400,0,102600,400")
    assert found(server.settled(0), far.boxes + (102_400, 0) * 2) == 1


@pytest.mark.usefixtures("truth")
def test_a_kill_loses_no_saved_edit(start, photos):
    server = start(photos)
    server.ask("settings", {"name": "=cell <b>"})
    server.ask("settings", {"dot_size": 12})
    marks = [mark(BOX, label=1), mark(OTHER, "finished"), mark(OTHER, "rejected")]
    before = server.ask("images/3", {"marks": dict(enumerate([*marks, mark([9, 8, 9, 8], "dot")]))})
    server.put(4, [], finished=True)
    server.stop(KILL)
    with (photos / "partwise-labels.json.journal").open("a") as journal:
        journal.write('{"image": "00.png", "mar')

    for how in (signal.SIGTERM, KILL):  # From the journal, and then from the COCO file.
        server = start(photos)
        status, after = server.ask("status"), server.ask("images/3")
        assert sorted(map(str, after["marks"].values())) == sorted(
            map(str, before["marks"].values())
        )
        assert (status["classes"], status["dot_size"]) == (["object", "=cell <b>"], 12)
        assert server.ask("images")["finished"] == [False] * 4 + [True, False]
        server.stop(how)
    partly = pw.load_dataset(photos / "partwise-labels.json")[0]
    assert partly.boxes.tolist() == [BOX, [3, 2, 15, 14]]
    assert partly.finished.tolist() == partly.rejected.tolist() == [OTHER]


@pytest.mark.usefixtures("truth")
@needs_size_limit
def test_an_edit_that_cannot_be_written_is_refused_and_spoils_no_other(start, photos):
    server = start(photos)
    server.put(0, [BOX])
    until(lambda: not (photos / "partwise-labels.json.journal").stat().st_size)
    limit_file_size(server.process.pid, 40)
    refusal = server.ask("images/0", {"marks": {"new": mark(OTHER)}}, status=507)
    assert "cannot be written" in refusal["error"]
    assert server.boxes(0) == [BOX]
    limit_file_size(server.process.pid)
    server.put(1, [OTHER])
    server.stop(KILL)
    server = start(photos)
    assert (server.boxes(0), server.boxes(1)) == ([BOX], [OTHER])


@pytest.mark.usefixtures("truth")
def test_no_one_else_gets_in(start, photos, cli):
    (photos / "notes.txt").write_text("private")
    server = start(photos)
    parts, edit = urlsplit(server.address), {"marks": {"a": mark(BOX)}}
    root = f"http://{parts.netloc}"
    for path in ("/", "/status", "/main.js", f"{parts.path[:-2]}/status", "/%C3%A9/status"):
        assert server.fetch(root + path)[0] == 403
    for headers in (
        {"Host": f"photos.example:{parts.port}"},
        {"Origin": "http://photos.example"},
        {"Origin": f"http://127.0.0.1:{parts.port + 1}"},
        {"Origin": "null"},
    ):
        assert server.fetch("images/0", edit, headers)[0] == 403
    assert server.boxes(0) == []
    assert server.fetch("images/0", edit, {"Origin": root})[0] == 200
    for path in ("notes.txt", "../server.py", "..%2Fserver.py", "images/6", "images/-1"):
        assert server.fetch(path)[0] == 404
    assert "default-src 'self'" in server.fetch("")[2]["Content-Security-Policy"]
    with socket.socket() as other:  # It would be taken if the server listened on every address.
        other.bind(("127.0.0.2", parts.port))

    assert "is in use" in cli("label", photos, "--no-browser", status=2).stderr
    assert "port" in cli("label", photos, "--port", parts.port, status=2).stderr
    for wrong in (
        [],
        {"marks": [1]},
        {"marks": {"a": {"kind": "box"}}},
        {"marks": {"a": mark(BOX, "blob")}},
        {"marks": {"a": mark(BOX, label=1)}},
        {"marks": {"a": mark([0, 0, np.nan, 9])}},
        {"marks": {"a": mark([500, 500, 600, 600])}},
        {"finished": "yes"},
    ):
        server.ask("images/0", wrong, status=422)
    for wrong in ({"name": " "}, {"name": "object"}, {"name": 3}, {"dot_size": -1}):
        server.ask("settings", wrong, status=422)
    assert server.boxes(0) == [BOX]


def test_the_browser_is_given_an_address_that_works_once():
    from flask import Flask

    from partwise.labelling.guards import Guard

    app, guard = Flask(__name__), Guard()
    guard.protect(app, 80)
    ticket = f"/{guard.ticket}"
    assert app.test_client().get(ticket).location == f"/{guard.token}/"
    assert app.test_client().get(ticket).status_code == 403


def test_existing_labels_are_taken_and_kept(start, photos, cli):
    data = discs(4)
    write_coco(data.subset([0, 1]), photos, "train")
    write_coco(data.subset([2]), photos, "test")
    Image.fromarray(data[3].image).save(photos / "images/unlabelled.png")
    before = {file: file.read_bytes() for file in photos.glob("*.json")}
    refused = cli("label", photos, "--labels", photos / "train.json", status=2)
    assert "is kept" in refused.stderr
    assert "is kept" in cli("label", photos, "-o", photos / "train.json", status=2).stderr

    server = start(photos)
    assert server.ask("images")["finished"] == [True, True, True, False]
    assert server.ask("next", {}) == {"number": 3}
    assert found(server.settled(3), data[3].boxes) == 1
    server.put(3, data[3].boxes, finished=True)
    assert server.ask("images/3/next", {}) == {"number": None}
    server.ask("leave", {})
    server.stop(None)

    assert {file: file.read_bytes() for file in before} == before
    with pytest.warns(pw.PartwiseWarning):
        assert [len(pw.load_dataset(photos, split=s)) for s in ("train", "test")] == [3, 1]
    names = pw.load(photos / "partwise-labels.partwise").families_[0].kernel.image_names
    assert sorted(names) == ["train-0.png", "train-1.png", "unlabelled.png"]


def test_labels_of_images_that_are_gone_or_elsewhere_are_kept_but_not_served(start, photos, truth):
    server = start(photos)
    server.put(0, [BOX])
    server.stop()
    (photos / "00.png").rename(photos.parent / "00.png")
    server = start(photos)
    assert server.ask("images")["names"] == list(truth)[1:]
    server.put(0, [OTHER])
    server.stop()
    document = json.loads((photos / "partwise-labels.json").read_text())
    assert [one["file_name"] for one in document["images"]] == ["00.png", "01.png"]


def test_every_kind_of_input_is_shown(start, photos):
    from fractions import Fraction

    photos.mkdir()
    large = np.tile(texture(100, 100), (15, 25, 1))
    Image.fromarray(large).save(photos / "a.png", compress_level=1)
    Image.fromarray(dim(texture(60, 80))).save(photos / "b.tif")
    (photos / "c.jpg").write_text("no image")
    frames = [VideoFrame(texture(48, 64, n), n, n / 8, Fraction(8), Fraction(1)) for n in range(6)]
    with VideoWriter(photos.parent / "film.mp4", frames[0]) as video:
        for frame in frames:
            video.write(frame)
    server = start(photos, photos.parent / "film.mp4")

    def picture(path):
        return np.asarray(Image.open(io.BytesIO(server.fetch(f"images/{path}")[1])), float)

    assert picture("0/contrast/0/2/0/0").shape == (375, 625, 3)
    assert np.abs(picture("0/contrast/0/0/2/1") - large[1024:, 2048:]).mean() < 3
    assert picture("0/contrast/0/thumbnail?box=0,0,900,500").shape == (160, 160, 3)
    assert np.ptp(picture("1/contrast/0/0/0/0")) < 8
    assert np.ptp(picture(f"1/contrast/{server.ask('images/1')['contrast']}/0/0/0")) > 240
    assert "c.jpg" in server.ask("images/2", status=422)["error"]
    assert server.ask("images")["names"][3:] == [
        f"film.mp4-frames/film-000000{n}.jpg" for n in (0, 2, 4)
    ]


def test_without_a_network_it_says_so_and_uses_hog(start, photos, truth, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    server = start(photos, backbone=None, environment=offline)
    server.put(0, truth["00.png"], finished=True)
    assert found(server.settled(1), truth["01.png"]) > 0.6
    notice = server.ask("status")["notice"]
    assert "using HOG" in notice and "check the connection" in notice
    assert "using HOG" in server.stop()


def test_mistakes_are_one_line(cli, photos):
    assert "no such file" in cli("label", photos, status=2).stderr
    photos.mkdir()
    assert "holds no images" in cli("label", photos, status=2).stderr


def test_the_curve_stays_short_and_tells_when_labels_stop_helping():
    curve, verdicts = [], {}
    for objects in range(5, 2000):
        curve = extended(curve, [objects, 0.9, min(objects, 300) / 500])
        verdicts[objects] = has_levelled_off(curve)
    assert len(curve) < 130
    assert curve[-1][0] == 1999
    assert not any(verdicts[n] for n in range(5, 500))
    assert all(verdicts[n] for n in range(800, 2000))


def test_masks_are_labels_and_never_images_to_label(start, photos):
    mask = np.zeros((60, 80), np.uint8)
    mask[10:30, 20:50] = 1
    for folder, pixels in (("images", texture(60, 80)), ("masks", mask)):
        (photos / folder).mkdir(parents=True)
        Image.fromarray(pixels).save(photos / folder / "a.png")
    for _ in range(2):  # The second time, the masks are no longer what is read.
        server = start(photos)
        assert server.ask("images")["names"] == ["images/a.png"]
        assert server.boxes(0) == [[20, 10, 50, 30]]
        server.stop()
