"""`partwise predict` on tiled TIFFs of growing size, which repeat a task's test images."""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import tifffile

from common import decoded, header, load_task, parser_for, row

TILE = 1024


def write_mosaic(path: Path, images: list[np.ndarray], tiles: int, filled: float) -> None:
    """`tiles` on a side. Beyond the fraction `filled`, it is empty."""
    pieces = islice(cycle(images), round(filled * tiles) * tiles)
    content = (next(pieces, None) for _ in range(tiles**2))
    shape = tiles * TILE, tiles * TILE, 3
    tifffile.imwrite(
        path, content, shape=shape, dtype="u1", tile=(TILE, TILE), compression="jpeg", bigtiff=True
    )


def predict(model: str, path: Path, options: list[str]) -> tuple[int, float, int]:
    """The detections, the seconds, and the peak in megabytes."""
    command = [sys.executable, "-m", "partwise", "predict", model, path, "--json", *options]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=path.parent) as process:
        found = json.load(process.stdout)["detections"]
        usage = os.wait4(process.pid, 0)[2]
    return len(found), time.perf_counter() - start, usage.ru_maxrss >> 10


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=os.path.abspath)
    parser.add_argument("--task", default="drone")
    given, options = parser.parse_known_args()
    images = [
        np.pad(image, [(0, TILE), (0, TILE), (0, 0)], "symmetric")[:TILE, :TILE].copy()
        for image in decoded(load_task(given.material, given.task)[1])
    ]
    header("Megapixels", "Not empty", "Detections", "Time, s", "For a megapixel, ms", "Peak, MB")
    for tiles, filled in ((14, 1), (44, 0.1), (44, 1)):
        with tempfile.TemporaryDirectory() as folder:
            write_mosaic(path := Path(folder, "mosaic.tif"), images, tiles, filled)
            count, seconds, peak = predict(given.model, path, options)
        area = (tiles * TILE) ** 2 / 1e6
        row(round(area), f"{filled:.0%}", count, round(seconds), round(1000 * seconds / area), peak)


if __name__ == "__main__":
    main()
