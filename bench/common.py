"""What the benchmark scripts share."""

import argparse
import json
import multiprocessing
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import partwise as pw
from partwise import _core

VOC_CLASSES = ["aeroplane", "bicycle", "bus", "car", "cat", "cow", "horse"]
PEER_HELP = 'a command to time beside it, whose last line is {"ms_per_image": NUMBER}'


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("material", type=Path, help="the folder with data/ and models/")
    return parser


def load_task(material: Path, name: str) -> tuple[pw.Dataset, pw.Dataset]:
    train, test = (pw.load_dataset(material / "data" / name, split=s) for s in ("train", "test"))
    return train, test


def decoded(data: Iterable[Any], size: tuple[int, int] | None = None) -> list[np.ndarray]:
    pictures = (Image.open(sample.image).convert("RGB") for sample in data)
    return [np.array(picture.resize(size) if size else picture) for picture in pictures]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ms_each(work: Callable[[Any], object], items: Sequence[Any], repeats: int = 3) -> float:
    """Milliseconds an item: the median of passes over all of them, which last a second or more."""
    work(items[0])
    passes: list[float] = []
    while len(passes) < repeats or sum(passes) < 1:
        passes.append(seconds(lambda: [work(item) is None for item in items]))
    return 1000 * statistics.median(passes) / len(items)


def beside_peer(work: Callable[[Any], object], items: Sequence[Any], peer: str | None) -> list[str]:
    """Our milliseconds an item, and the peer's. They take turns, as a machine's speed drifts."""
    if not peer:
        return [f"{ms_each(work, items):.1f}", ""]

    def theirs() -> float:
        output = subprocess.run(shlex.split(peer), check=True, capture_output=True).stdout
        return json.loads(output.splitlines()[-1])["ms_per_image"]

    turns = [(ms_each(work, items, 1), theirs()) for _ in range(3)]
    return [f"{own:.1f}" for own in np.median(turns, axis=0)]


def peak_mb() -> int:
    """Linux's figure for this process alone; getrusage would inherit the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


def file_mb(model: Any) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        return Path(folder, "model").stat().st_size / 1e6


def in_new_process(work: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def classify(model: Any, folder: Path, copies: int = 1) -> list[Any]:
    """Accuracy, seconds of training from the files, its peak memory, and the file's size."""
    return in_new_process(_classify, model, folder, copies)


def _classify(model: Any, folder: Path, copies: int) -> list[Any]:
    train, test = (pw.load_dataset(folder, split=name) for name in ("train", "test"))
    time = seconds(lambda: model.fit(train.subset([*range(len(train))] * copies)))
    memory = peak_mb()
    return [model.score(test), f"{time:.1f}", memory, f"{file_mb(model):.0f}"]


def vector_instruction_sets() -> list[str]:
    """The widest last."""
    return [name for name in _core.instruction_sets() if name != "baseline"] or ["baseline"]


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|" + "---|" * len(titles))


def row(*cells: object) -> None:
    """A line of a Markdown table."""
    texts = (f"{c:.3f}" if isinstance(c, float | np.floating) else str(c) for c in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
