"""Count cells: learn from dots on a few images, then count in the rest.

python count_cells.py DOTS.csv FOLDER

DOTS.csv has the columns image, x and y.
"""

import sys
from pathlib import Path

import partwise as pw

dots, folder = sys.argv[1], Path(sys.argv[2])
detector = pw.Detector().fit(pw.load_dataset(dots))
print(detector.validation_)

images = sorted(
    path for path in folder.iterdir() if path.suffix.lower() in (".png", ".jpg", ".tif")
)
for image, found in zip(images, detector.detect_many(images), strict=True):
    print(f"{image.name}: {len(found)} cells")
