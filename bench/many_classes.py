"""A detector of all VOC classes beside as many of dlib's templates, on one thread.

dlib searches down to the median of the classes' smallest sizes, as its templates share one pyramid.
Its window is small, so that it need not enlarge the images more than it must.
"""

from functools import partial
from pathlib import Path

import numpy as np

import partwise as pw
from common import decoded, header, load_task, ms_each, parser_for, row
from dlib_detector import any_template


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Path, help="it is trained first if it does not exist")
    given = parser.parse_args()
    train, test = load_task(given.material, "voc2007")
    if not given.model.exists():
        pw.Detector(memory_mb=8000, verbose=True).fit(train).save(given.model)
    pw.set_threads(1)
    detector, template, images = pw.load(given.model), any_template(2), decoded(test.samples[:20])
    sizes = [detector.family_of(name).star.min_size for name in detector.classes_]
    scaled = [template.prepare(image, template.side / np.median(sizes)) for image in images]
    theirs = partial(template.run_copies, count=len(sizes))
    turns = [(ms_each(detector.detect, images, 1), ms_each(theirs, scaled, 1)) for _ in range(3)]
    own, other = np.median(turns, axis=0)
    header("Classes", "Families", "Smallest size", "dlib's window", "An image, ms", "dlib", "Ratio")
    counts = len(sizes), len(detector.families_), round(np.median(sizes)), round(template.side)
    row(*counts, round(own), round(other), f"{other / own:.2f}")


if __name__ == "__main__":
    main()
