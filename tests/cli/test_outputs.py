"""What `predict` reads and writes beside plain images and lines."""

import csv
import json
import signal
import subprocess
import sys

import av
import numpy as np
import pytest

import partwise as pw
from annotations import picture
from partwise.images.pixels import read_pixels
from support import detector_of, discs, random_star, write_coco
from systems import KILL, WINDOWS, cheap_copy, limit_file_size, needs_signals, needs_size_limit


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def write_video(path, frames, rate=10):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *frames[0].shape[:2], "bgr0"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.copy(), "rgb24")))
        container.mux(stream.encode())


def test_a_video_is_searched_frame_by_frame(cli, model_file, detector, figures, tmp_path):
    frames = [sample.image[:299, :399] for sample in figures[1]]
    write_video(tmp_path / "clip.mkv", frames)
    (tmp_path / "broken.mp4").write_text("no video")
    done = cli(
        "predict",
        model_file,
        "broken.mp4",
        "clip.mkv",
        "--json",
        "--draw",
        "out",
        "--counts",
        "n.csv",
        status=2,
    )
    assert "broken.mp4: cannot be read as a video" in done.stderr
    assert [json.loads(line) for line in done.stdout.splitlines()] == [
        {
            "image": "clip.mkv",
            "frame": i,
            "time": i / 10,
            "detections": detector.detect(f).to_records(),
        }
        for i, f in enumerate(frames)
    ]
    assert rows_of(tmp_path / "n.csv")[3] == [
        "clip.mkv",
        "2",
        "figure",
        str(len(figures[1][2].boxes)),
    ]
    with av.open(tmp_path / "out/clip.mkv.mp4") as container:
        drawn = list(container.decode(video=0))
    assert [round(frame.time, 3) for frame in drawn] == [i / 10 for i in range(len(frames))]
    shown = drawn[0].reformat(399, 299, "rgb24").to_ndarray().astype(int)
    expected = np.asarray(detector.detect(frames[0]).draw(frames[0]))
    marks = (expected != frames[0]).any(axis=2)
    assert np.abs(shown - expected)[marks].mean() < np.abs(shown - frames[0])[marks].mean()


@pytest.mark.parametrize("target", ["coco", "voc", "yolo", "csv.csv", "coco.json"])
def test_predictions_can_be_read_back_as_labels(
    cli, model_file, detector, figures_folder, tmp_path, target
):
    files = [figures_folder / f"images/test-{i}.png" for i in range(3)]
    files.append(picture(tmp_path / "zero.png"))
    cli("predict", model_file, *files, "--export", target.split(".")[0], "-o", target)
    for sample, file in zip(pw.load_dataset(tmp_path / target), files, strict=True):
        np.testing.assert_array_equal(read_pixels(sample.image), read_pixels(file))
        np.testing.assert_allclose(sample.boxes, detector.detect(file).boxes, atol=0.02)


def test_counts_hold_zeros_and_no_formulas(cli, tmp_path):
    detector_of(random_star(), "=cmd()").save(tmp_path / "model")
    picture(tmp_path / "@a.png", (8, 8))
    for _ in range(2):
        cli("predict", "model", "@a.png", "--counts", "n.csv")
    assert rows_of(tmp_path / "n.csv") == [["image", "class", "count"], ["'@a.png", "'=cmd()", "0"]]
    for kept in ("model", "@a.png"):
        assert "is kept" in cli("predict", "model", "@a.png", "--counts", kept, status=2).stderr


@needs_size_limit
def test_a_full_disk_leaves_whole_lines_and_the_earlier_file(
    cli, model_file, figures_folder, tmp_path
):
    def limit():
        limit_file_size(0, 500)

    (tmp_path / "n.csv").write_text("image,class,count\nearlier,figure,1\n")
    arguments = "predict", model_file, figures_folder / "images", "--counts", "n.csv"
    assert "disk is full" in cli(*arguments, status=2, preexec_fn=limit).stderr
    assert rows_of(tmp_path / "n.csv")[1:] == [["earlier", "figure", "1"]]
    partial = (tmp_path / "n.csv.partial").read_text()
    assert partial.endswith("\n") and partial.count("\n") > 2


@pytest.mark.parametrize("stop", [pytest.param(signal.SIGINT, marks=needs_signals), KILL])
def test_what_was_finished_outlives_an_interruption(model_file, figures_folder, tmp_path, stop):
    for number in range(3000):
        cheap_copy(figures_folder / "images/test-0.png", tmp_path / f"{number:04}.png")
    command = [sys.executable, "-m", "partwise", "predict", model_file, tmp_path, "--json"]
    with subprocess.Popen(
        [*command, "--counts", tmp_path / "n.csv"], stdout=-1, stderr=-1
    ) as process:
        lines = [process.stdout.readline() for _ in range(5)]
        process.send_signal(stop)
        lines += process.stdout.readlines()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == (130 if stop == signal.SIGINT else 1 if WINDOWS else -9)
    assert 5 <= len([json.loads(line) for line in lines]) < 3000
    rows = rows_of(tmp_path / "n.csv")
    assert len(rows) > 5 and all(len(row) == 3 and row[2] for row in rows)


def test_dots_train_with_or_without_a_point_size(cli, tmp_path):
    data = discs(8, radii=(15, 16))
    dots = [np.tile(sample.boxes[:, :2] + sample.boxes[:, 2:], 2) / 2 for sample in data]
    write_coco(pw.Dataset.of([sample.image for sample in data], dots, "disc"), tmp_path)
    assert "each dot stands for a box of" in cli("train", tmp_path, "-o", "model").stderr
    assert json.loads(cli("evaluate", "model", tmp_path, "--json").stdout)["count_error"] == {
        "disc": 0
    }
    cli("train", tmp_path, "-o", "model", "--point-size", 31, "--no-mirror", "--rotations", 2)
    detector = pw.load(tmp_path / "model")
    assert (detector.mirror, detector.rotations) == (False, 2)
    score = detector.evaluate(discs(5, seed=50, radii=(15, 16))).classes["disc"]
    assert score.ap50 > 0.95 and score.count_error == 0
    assert json.loads(cli("evaluate", "model", tmp_path, "--json").stdout)["ap50"] > 0.95
    detector_of(random_star(), "disc").save(tmp_path / "other")
    assert "give --point-size" in cli("evaluate", "other", tmp_path, status=2).stderr


def test_a_dlib_model_is_recognised(cli, tmp_path):
    (tmp_path / "faces.svm").write_bytes(b"\x01\x02\x01\x01<" + bytes(100))
    assert "train again from the imglab" in cli("info", "faces.svm", status=2).stderr
