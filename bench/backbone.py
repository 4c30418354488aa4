"""HOG and the named backbones side by side, on one thread: their times, and the classifiers."""

import subprocess
import sys
import tempfile
from pathlib import Path

import partwise as pw
from common import (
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


def _times(material: Path, task: str, backbone: str | None) -> list[object]:
    pw.set_threads(1)
    (train, test), detector = load_task(material, task), pw.Detector(backbone=backbone)
    training, memory = seconds(lambda: detector.fit(train)), peak_mb()
    detection = ms_each(detector.detect, decoded(test), 2)
    with tempfile.TemporaryDirectory() as folder:
        detector.save(model := Path(folder, "model"))
        command = [sys.executable, "-m", "partwise", "predict", model, test[0].image, "--threads=1"]
        whole = ms_each(lambda _: subprocess.run(command, check=True, capture_output=True), [0])
    return [f"{training:.0f}", memory, f"{detection:.1f}", f"{whole / 1000:.2f}"]


def times(material: Path, backbones: list[str]) -> None:
    header("Task", "Features", "Training, s", "Peak memory, MB", "An image, ms", "predict, s")
    for task in ("raccoon", "pennfudan"):
        for name in backbones:
            row(
                task, name, *in_new_process(_times, material, task, None if name == "hog" else name)
            )


def classifiers(material: Path, backbones: list[str]) -> None:
    pw.set_threads(1)
    header("Task", "Features", "Accuracy", "By seed")
    for task in ("scene15", "caltech101"):
        train, test = load_task(material, task)
        for backbone in (None if name == "hog" else name for name in backbones):
            models = (pw.ImageClassifier(backbone=backbone, random_state=s) for s in range(3))
            scores = [model.fit(train).score(test) for model in models]
            row(task, backbone or "hog", sum(scores) / 3, [round(score, 3) for score in scores])


def main() -> None:
    tables = {"times": times, "classifiers": classifiers}
    parser = parser_for(__doc__)
    parser.add_argument("--tables", default=",".join(tables))
    parser.add_argument("--backbones", default="hog,mobilenet,dinov2")
    arguments = parser.parse_args()
    for name in arguments.tables.split(","):
        tables[name](arguments.material, arguments.backbones.split(","))


if __name__ == "__main__":
    main()
