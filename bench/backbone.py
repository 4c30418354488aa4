"""HOG and the named backbones side by side, on one thread: their times, and the classifiers."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import partwise as pw
from common import (
    PEER_HELP,
    beside_peer,
    decoded,
    header,
    in_new_process,
    load_task,
    ms_each,
    parser_for,
    peak_mb,
    row,
    seconds,
)


def _times(material: Path, task: str, backbone: str | None, peer: str | None) -> list[object]:
    pw.set_threads(1)
    (train, test), detector = load_task(material, task), pw.Detector(backbone=backbone)
    training, memory = seconds(lambda: detector.fit(train)), peak_mb()
    detection = beside_peer(detector.detect, decoded(test), peer)
    with tempfile.TemporaryDirectory() as folder:
        detector.save(model := Path(folder, "model"))
        command = [sys.executable, "-m", "partwise", "predict", model, test[0].image, "--threads=1"]
        whole = ms_each(lambda _: subprocess.run(command, check=True, capture_output=True), [0])
    return [f"{training:.0f}", memory, *detection, f"{whole / 1000:.2f}"]


def times(chosen: Namespace, backbones: list[str | None]) -> None:
    header("Task", "Features", "Training, s", "Peak, MB", "An image, ms", "Peer, ms", "predict, s")
    for task in chosen.tasks.split(","):
        for name in backbones:
            row(
                task,
                name or "hog",
                *in_new_process(_times, chosen.material, task, name, chosen.peer),
            )


def classifiers(chosen: Namespace, backbones: list[str | None]) -> None:
    pw.set_threads(1)
    header("Task", "Features", "Accuracy", "By seed")
    for task in ("scene15", "caltech101"):
        train, test = load_task(chosen.material, task)
        for backbone in backbones:
            models = (pw.ImageClassifier(backbone=backbone, random_state=s) for s in range(3))
            scores = [model.fit(train).score(test) for model in models]
            row(task, backbone or "hog", sum(scores) / 3, [round(score, 3) for score in scores])


def main() -> None:
    tables = {"times": times, "classifiers": classifiers}
    parser = parser_for(__doc__)
    parser.add_argument("--tables", default=",".join(tables))
    parser.add_argument("--backbones", default="hog,mobilenet,dinov2")
    parser.add_argument("--tasks", default="raccoon,pennfudan", help="those to time")
    parser.add_argument("--peer", help=PEER_HELP)
    arguments = parser.parse_args()
    backbones = [None if name == "hog" else name for name in arguments.backbones.split(",")]
    for name in arguments.tables.split(","):
        tables[name](arguments, backbones)


if __name__ == "__main__":
    main()
