"""Detection's time on one thread, over a model's default range of sizes and over others."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import partwise as pw
from common import PEER_HELP, beside_peer, header, load_task, parser_for, row


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("runs", nargs="+", metavar="TASK,MODEL[,MIN_SIZE]")
    parser.add_argument("--peer", help=PEER_HELP)
    arguments = parser.parse_args()
    pw.set_threads(1)
    header("Task", "Model", "Smallest object", "An image, ms", "Peer, ms")
    for task, path, *chosen in (run.split(",") for run in arguments.runs):
        detector, size = pw.load(path), float(chosen[0]) if chosen else None
        images = [np.array(Image.open(s.image)) for s in load_task(arguments.material, task)[1]]
        times = beside_peer(partial(detector.detect, min_size=size), images[:50], arguments.peer)
        smallest = size or min(family.star.min_size for family in detector.families_)
        row(task, Path(path).stem, round(smallest), *times)


if __name__ == "__main__":
    main()
