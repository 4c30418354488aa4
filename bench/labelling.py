"""A played user, who labels a task's training images in `partwise label` from their true boxes.

A suggestion that overlaps its object by 0.7 with the right class is accepted. Any other box that is
drawn, corrected or deleted is one edit. The user waits for the model after each of the first
images, and then whenever a tenth more are finished, as a slower user would not need to.
With `--growth 2`, a hastier user waits only whenever twice as many are finished.
"""

import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import partwise as pw
from common import header, load_task, parser_for, row, seconds
from partwise import _core
from partwise.data.boxes import clipped, is_usable
from partwise.data.sample import Sample

ACCEPTED, CORRECTED, SHOWN = 0.7, 0.3, 0.5
TIMED = (10, 100)


class User:
    def __init__(self, address: str, samples: list[Sample], classes: list[str]) -> None:
        self._address, self._samples, self._classes = address, samples, classes
        self._open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        self.edits, self.boxes, self.finished = 0, 0, 0
        self.times: dict[Any, list[float]] = defaultdict(list)
        for label, name in enumerate(classes):
            self.ask("settings", {"name": name, "label": label})
        self._number = self.ask("next", {})["number"]

    def fetch(self, path: str, body: Any = None) -> bytes:
        content = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        with self._open(urllib.request.Request(self._address + path, content, headers)) as answer:
            return answer.read()

    def ask(self, path: str, body: Any = None) -> Any:
        return json.loads(self.fetch(path, body))

    def wait(self, done: Callable[[dict[str, Any]], bool]) -> None:
        start = time.perf_counter()
        while not done(self.ask(f"images/{self._number}/status")):
            time.sleep(0.02 + (time.perf_counter() - start) / 100)  # Asking takes the server time.

    def settle(self) -> None:
        self.wait(lambda status: status["state"] == "idle" and not status["searching"])

    def label(self, count: int, growth: float) -> None:
        waited = 0
        while self.finished < min(count, len(self._samples)):
            timed = self.finished + 1 in TIMED
            if timed or self.finished > growth * waited:
                self.settle()
                waited = self.finished
            if self.finished < TIMED[0] - 1:  # In the time that marking takes, the next is chosen.
                self.wait(lambda status: not status["choosing"])
            self.wait(lambda status: status["suggested"] or not status["searching"])
            start = self._finish_image()
            if timed:
                self.wait(lambda status: status["state"] != "training")
                self.wait(lambda status: not status["searching"])
                self.times[self.finished].append(time.perf_counter() - start)

    def _finish_image(self) -> float:
        """Gives the moment of finishing."""
        path, sample = f"images/{self._number}", self._samples[self._number]
        image = self.ask(path)
        usable = is_usable(sample.boxes, image["size"])
        boxes = clipped(sample.boxes, image["size"])[usable]
        labels = [self._classes.index(name) for name in sample.labels[usable]]
        shown = [one for one in image["suggestions"] if one["score"] >= SHOWN]
        marks, edits = reviewed(shown, boxes, labels)
        self.edits, self.boxes = self.edits + edits, self.boxes + len(boxes)

        busy, start = self.ask("status")["state"] != "idle", time.perf_counter()
        self.ask(path, {"marks": dict(enumerate(marks)), "finished": True})
        saved, self.finished = time.perf_counter(), self.finished + 1
        if (number := self.ask(f"{path}/next", {})["number"]) is not None:
            self._number, image = number, self.ask(f"images/{number}")
            level = max(int(np.ceil(np.log2(max(image["size"]) / image["tile"]))), 0)
            self.fetch(f"images/{number}/contrast/{image['contrast']}/{level}/0/0")
            self.wait(lambda status: status["suggested"] or not status["searching"])
            self.times["next"].append(time.perf_counter() - saved)
        self.times["save"] += [saved - start] * busy
        return start


def reviewed(shown: list[Any], boxes: np.ndarray, labels: list[int]) -> tuple[list[Any], int]:
    """The image's marks, and the edits that they took."""
    marks = [
        {"kind": "box", "box": box, "label": label}
        for box, label in zip(boxes.tolist(), labels, strict=True)
    ]
    left, edits = np.arange(len(boxes)), len(boxes)
    pairs = [(_core.nearest(np.array([one["box"]]), boxes)[0][0], one) for one in shown]
    for _, one in sorted(pairs, key=lambda pair: -pair[0]):
        (overlap,), (nearest,) = _core.nearest(np.array([one["box"]]), boxes[left])
        if overlap < CORRECTED:
            marks.append({"kind": "rejected", "box": one["box"], "label": one["label"]})
            edits += 1
            continue
        if overlap >= ACCEPTED and labels[left[nearest]] == one["label"]:
            marks[left[nearest]]["box"], edits = one["box"], edits - 1
        left = np.delete(left, nearest)
    return marks, edits


@contextmanager
def playing(data: pw.Dataset, order: int, threads: int) -> Iterator[tuple[User, Path]]:
    """With the images under other names for each `order`. Also gives the model's path."""
    samples = [data[i] for i in np.random.default_rng(order).permutation(len(data))]
    with tempfile.TemporaryDirectory() as folder:
        for number, sample in enumerate(samples):
            image = Path(sample.name).absolute()
            Path(folder, f"{number:05}{image.suffix}").symlink_to(image)
        command = [sys.executable, "-m", "partwise", "label", folder, "--no-browser"]
        with subprocess.Popen(
            [*command, "--threads", str(threads)], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                user = User(server.stdout.readline().strip(), samples, list(data.classes))
                yield user, Path(folder, "partwise-labels.partwise")
            finally:
                server.send_signal(signal.SIGKILL)


def whole_jobs(material: Path, tasks: list[str], threads: int, growth: float) -> None:
    times = ("Round at 10, s", "At 100, s", "Saving: median, worst", "Next image: median, worst")
    header("Task", "Edits for a box", *times, "All, s")
    for task in tasks:
        train = load_task(material, task)[0]
        with playing(train, 0, threads) as (user, _):
            total = seconds(partial(user.label, len(train), growth))
        rounds = (f"{user.times[n][0]:.1f}" if user.times[n] else "" for n in TIMED)
        waits = (user.times[name] or [np.nan] for name in ("save", "next"))
        spans = (f"{statistics.median(own):.3f}, {max(own):.3f}" for own in waits)
        row(task, user.edits / user.boxes, *rounds, *spans, round(total))


def first_images(material: Path, tasks: list[str], threads: int, count: int, orders: int) -> None:
    header("Task", f"AP50 after {count} images", "By order")
    for task in tasks:
        (train, test), scores = load_task(material, task), []
        for order in range(orders):
            with playing(train, order, threads) as (user, model):
                user.label(count, growth=1)
                user.settle()
                scores.append(pw.load(model).evaluate(test).ap50)
        row(task, np.mean(scores), np.round(scores, 2).tolist())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--tasks", default="pennfudan,raccoon,chess,nuclei")
    parser.add_argument("--first", type=int, help="give the test AP50 after so many images instead")
    parser.add_argument("--orders", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--growth", type=float, default=1.1)
    given = parser.parse_args()
    if given.first:
        first_images(
            given.material, given.tasks.split(","), given.threads, given.first, given.orders
        )
    else:
        whole_jobs(given.material, given.tasks.split(","), given.threads, given.growth)


if __name__ == "__main__":
    main()
