"""Detection's time on one thread, over a model's default range of sizes and over others."""

from pathlib import Path

import numpy as np
from PIL import Image

import partwise as pw
from common import header, load_task, ms_each, parser_for, row


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("runs", nargs="+", metavar="TASK,MODEL[,MIN_SIZE]")
    arguments = parser.parse_args()
    pw.set_threads(1)
    header("Task", "Model", "Smallest object", "An image, ms")
    for task, path, *chosen in (run.split(",") for run in arguments.runs):
        detector, size = pw.load(path), float(chosen[0]) if chosen else None
        images = [np.array(Image.open(s.image)) for s in load_task(arguments.material, task)[1]]
        time = ms_each(lambda i, d=detector, s=size: d.detect(i, min_size=s), images[:50])
        smallest = size or min(family.star.min_size for family in detector.families_)
        row(task, Path(path).stem, round(smallest), f"{time:.1f}")


if __name__ == "__main__":
    main()
