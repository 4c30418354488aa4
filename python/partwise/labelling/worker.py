"""Training in a process of its own, so that the page never waits for Python's lock."""

import os
import pickle
import queue
import sys
import threading
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from partwise import _core
from partwise._util.system import become_helper, start_helper
from partwise._util.threads import set_threads
from partwise.data.dataset import Dataset
from partwise.detection.detector import Detector
from partwise.errors import PartwiseError, first_line


@dataclass(frozen=True)
class Trained:
    detector: Detector
    growth: float
    """The factor by which the data have grown since its filters were trained."""


class Worker:
    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", __name__, str(_core.thread_count())]
        self._process = start_helper(command)  # Ctrl-C leaves it to finish the last model.

    def train(self, data: Dataset, backbone: str | None, outgrown: float) -> Trained:
        if self._process.poll() is not None:
            self.close()
            self._start()
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((data, backbone, outgrown), self._process.stdin)
            self._process.stdin.flush()
            result = pickle.load(self._process.stdout)
        except OSError, EOFError, ValueError, pickle.UnpicklingError:
            raise PartwiseError("training was stopped, perhaps for lack of memory") from None
        if isinstance(result, str):
            raise PartwiseError(result)
        return result

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()


def _serve() -> None:
    requests, jobs = become_helper(), queue.SimpleQueue[Any]()
    results, sys.stdout = sys.stdout.buffer, sys.stderr

    def listen() -> None:
        """It ends the process as soon as the server is gone, even if that was killed."""
        try:
            while True:
                jobs.put(pickle.load(requests))
        finally:
            os._exit(0)

    from partwise.detection.training.options import ImageOptions, TrainingOptions
    from partwise.detection.training.train import Trainer

    threading.Thread(target=listen, daemon=True).start()
    warnings.simplefilter("ignore")  # They speak of labels that are still being made.
    set_threads(int(sys.argv[1]))
    trainer, result = Trainer(), object()
    while True:
        data, backbone, outgrown = jobs.get()
        images = ImageOptions(least_boxes=1)
        options = TrainingOptions(backbone=backbone, warm_start=True, images=images)
        try:
            families = trainer.train(data, None, options, outgrown)
            result = Trained(Detector.of(*families, backbone=backbone), trainer.growth)
        except (PartwiseError, OSError, MemoryError) as error:
            result = first_line(error) or "out of memory"
        pickle.dump(result, results)
        results.flush()


if __name__ == "__main__":
    from partwise.labelling import worker  # Or its results would be of classes in __main__.

    worker._serve()
