import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import partwise as pw
from support import discs, texture

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(script, *arguments):
    command = [sys.executable, EXAMPLES / script, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_counting_cells(tmp_path):
    rows = ["image,x,y"]
    for number, sample in enumerate(discs(10, radii=(14, 16))):
        Image.fromarray(sample.image).save(tmp_path / f"{number}.png")
        centres = (sample.boxes[:, :2] + sample.boxes[:, 2:]) / 2
        rows += [f"{number}.png,{x},{y}" for x, y in centres if number < 8]
    (tmp_path / "dots.csv").write_text("\n".join(rows))
    assert run("count_cells.py", tmp_path / "dots.csv", tmp_path).endswith("9.png: 3 cells\n")


def test_the_camera_loop(tmp_path):
    video = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 120)
    )
    for _ in range(3):
        video.write(np.zeros((120, 160, 3), np.uint8))
    video.release()
    assert run("camera.py", tmp_path / "a.avi", "--no-window") == "0 people\n" * 3


def test_the_kernel_pipeline():
    assert float(run("kernel_pipeline.py").split()[1]) > 0.85


def test_supervision(tmp_path, figures, model_file):
    sample = figures[1][0]
    Image.fromarray(sample.image).save(tmp_path / "in.png")
    printed = run("with_supervision.py", tmp_path / "in.png", tmp_path / "out.png", model_file)
    assert printed == f"{len(sample.boxes)} detections\n"
    assert (np.asarray(Image.open(tmp_path / "out.png")) != sample.image).any()


def test_each_object_counts_once_as_it_crosses_a_line(tmp_path):
    pytest.importorskip("trackers", reason="needs: pip install --no-deps trackers")
    # Two discs cross x = 160, in both directions. One wavers over it, and one stops short.
    steps = np.arange(50)
    paths = 40 + 5 * steps, 280 - 5 * steps, 160 - 20 * np.cos(steps / 4), 30 + 2 * steps
    video = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (320, 240)
    )
    for step in steps:
        frame = texture(240, 320) // 3
        for lane, path in enumerate(paths):
            if (step, lane) != (24, 0):  # The first is hidden just as it crosses.
                cv2.circle(frame, (int(path[step]), 30 + 60 * lane), 18, (180, 200, 230), -1)
        video.write(frame)
    video.release()
    pw.Detector(rotations=1).fit(discs(8)).save(tmp_path / "model")
    line = 160, 0, 160, 240
    assert run("count_crossings.py", tmp_path / "model", tmp_path / "a.avi", *line) == "disc: 3\n"


def test_the_cpp_program_finds_what_python_finds(tmp_path, figures, model_file):
    if not (program := os.environ.get("PARTWISE_CPP_EXAMPLE")):
        pytest.skip("needs examples/cpp, which .ci/portability builds")

    def detect(model):
        return subprocess.run(
            [program, model, tmp_path / "a.ppm"], capture_output=True, text=True, env={}
        )

    released = Path(__file__).parent / "models/format-1/detector.partwise"
    for model, image in ((model_file, figures[1][0].image), (released, discs(1)[0].image)):
        Image.fromarray(image).save(tmp_path / "a.ppm")
        rows, found = (
            [line.split() for line in detect(model).stdout.splitlines()],
            pw.load(model).detect(image),
        )
        assert [row[0] for row in rows] == found.labels.tolist() != []
        expected = np.column_stack([found.scores, found.boxes])
        np.testing.assert_allclose(np.array(rows)[:, 1:].astype(float), expected, rtol=1e-5)
    for length in (0, 7, 500, 500_000):
        (tmp_path / "cut").write_bytes(released.read_bytes()[:length])
        assert detect(tmp_path / "cut").stderr.startswith("error: ")
