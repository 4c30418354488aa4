"""Memory, large photos, the GIL and Ctrl-C."""

import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image

import partwise as pw
from partwise.data.boxes import clipped
from partwise.demo import draw_dataset
from partwise.images import decoding
from support import discs, texture, write_coco
from systems import needs_signals
from twins import overlaps


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_training_stays_within_its_memory(tmp_path):
    write_coco(draw_dataset(250), tmp_path)
    script = f"""
import partwise as pw
data = pw.load_dataset({str(tmp_path)!r})
pw.set_threads(2)
pw.Detector(memory_mb=500).fit(data)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    peak = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert int(peak) < 500 * 1024


def test_large_photos_are_decoded_once_and_learned_small(tmp_path, monkeypatch):
    def enlarged(data):
        images = [Image.fromarray(sample.image).resize((1920, 1920)) for sample in data]
        return pw.Dataset.of(images, [12 * sample.boxes for sample in data], "disc")

    train, paths = enlarged(discs(8)), [tmp_path / f"{number}.jpg" for number in range(8)]
    for sample, path in zip(train, paths, strict=True):
        sample.image.save(path)
    decoded, decode = [], decoding.decode
    monkeypatch.setattr(
        decoding, "decode", lambda *given: decoded.append(given[0]) or decode(*given)
    )
    detector = pw.Detector().fit(paths, [sample.boxes for sample in train], "disc")
    assert sorted(decoded) == paths
    assert detector.families_[0].star.features.shrink == 2
    test = enlarged(discs(3, seed=50))
    assert detector.evaluate(test).ap50 > 0.95
    support = detector.explain(test[0].image)[0].supports[0]
    inside = clipped(support.box[None], (1920, 1920))
    assert overlaps(inside, train[int(support.image[0])].boxes).max() > 0.6
    assert (
        len(detector.detect(discs(1, seed=50, size=480, radii=(50, 60))[0].image, min_size=80)) == 3
    )


def test_detection_lets_other_threads_run(detector):
    image, done, turns = np.tile(texture(300, 400), (6, 6, 1)), threading.Event(), 0
    before = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So this thread runs only where the other gives way.
    try:
        threading.Thread(target=lambda: (detector.detect(image), done.set())).start()
        while not done.wait(0.001):
            turns += 1
    finally:
        sys.setswitchinterval(before)
    assert turns > 3


@needs_signals
def test_ctrl_c_stops_training_and_keeps_the_old_model(tmp_path):
    write_coco(discs(200), tmp_path)
    (tmp_path / "old.partwise").write_text("old")
    command = [sys.executable, "-m", "partwise", "train", ".", "-o", "old.partwise"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        assert process.stderr.readline().startswith(b"using")
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert (process.returncode, (tmp_path / "old.partwise").read_text()) == (130, "old")
