"""Draws this folder's picture, and makes its models and what is expected of them.

The expected values come from the plain twins, so that they owe nothing to the fast code. Run it as
`PYTHONPATH=tests python tests/reference/make.py`, and only if the fixture itself is to change.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import twins
from foreign_files import STAR, write_opencv, write_voc_release5
from support import texture

HERE = Path(__file__).parent
# Each stands on the grid of 8-pixel cells: the component that is its model, and its box.
OBJECTS = [(0, (16, 16, 40, 48)), (0, (80, 56, 104, 88)), (1, (64, 16, 104, 40))]


def draw():
    picture = Image.fromarray(64 + texture(104, 128) // 4)
    canvas = ImageDraw.Draw(picture)
    for component, (x1, y1, x2, y2) in OBJECTS:
        if component == 0:
            canvas.polygon([x1 + 2, y2 - 3, x2 - 3, y2 - 3, (x1 + x2) / 2, y1 + 2], (240, 220, 60))
            canvas.ellipse([x1 + 8, y2 - 14, x1 + 15, y2 - 7], (20, 20, 120))
        else:
            canvas.ellipse([x1 + 2, y1 + 2, x2 - 3, y2 - 3], (220, 40, 40))
            canvas.line([x1 + 8, y2 - 6, x2 - 8, y1 + 6], (250, 250, 250), 3)
    return np.asarray(picture)


def level(pixels, cell, star):
    """As `twins.Level`, but on the twin's HOG."""
    own = twins.Level(pixels, star, {8: 0, 4: -2}[cell])
    own.cells[own.pad_y + 1 : -own.pad_y - 1, own.pad_x + 1 : -own.pad_x - 1, :31] = twins.hog(
        pixels, cell
    )
    return own


def template(cells, x, y, shape):
    patch = cells[y - 1 :, x - 1 :][: shape[0], : shape[1]] - cells.mean(axis=(0, 1))
    return np.pad(patch / np.square(patch).sum() / 3, ((0, 0), (0, 0), (0, 1))).round(4)


def main():
    pixels = draw()
    coarse, fine = twins.hog(pixels, 8), twins.hog(pixels, 4)
    components = []
    for blank, (x1, y1, _, _) in zip(STAR.components, (OBJECTS[0][1], OBJECTS[2][1]), strict=True):
        parts = tuple(
            replace(p, weights=template(fine, x1 // 4 + p.anchor[0], y1 // 4 + p.anchor[1], (3, 3)))
            for p in blank.parts
        )
        root = template(coarse, x1 // 8, y1 // 8, blank.root.shape)
        components.append(replace(blank, root=root, parts=parts))
    star = replace(STAR, components=tuple(components))
    levels = {0: level(pixels, 8, star), -2: level(pixels, 4, star)}
    margins = [
        twins.window_margin(star, levels, star.components[i], 0, box[0] // 8, box[1] // 8)
        for i, box in OBJECTS
    ]
    Image.fromarray(pixels).save(HERE / "picture.png")
    write_opencv(HERE / "opencv.xml", star)
    write_voc_release5(HERE / "voc-release5.mat", star)
    np.savez_compressed(
        HERE / "expected.npz",
        hog=coarse.astype(np.float32),
        boxes=[box for _, box in OBJECTS],
        margins=margins,
    )


if __name__ == "__main__":
    main()
