"""Drawn scenes of signs that lie apart, for tests of what training finds out."""

import numpy as np
from PIL import Image, ImageDraw

import partwise as pw
from support import texture

ARROW = np.array([-1, -1j, -0.4j, 1 - 0.4j, 1 + 0.4j, 0.4j, 1j])
BAR = np.array([-1 - 0.16j, 1 - 0.16j, 1 + 0.16j, -1 + 0.16j])
OUTLINES = {
    "left": ARROW,
    "up": ARROW * 1j,
    "right": -ARROW,
    "down": ARROW * -1j,
    "lying": BAR,
    "upright": BAR * 1j,
    "disc": np.exp(2j * np.pi * np.arange(32) / 32),
    "cross": np.ravel([np.array([1 - 0.3j, 1 + 0.3j, 0.3 + 0.3j]) * 1j**k for k in range(4)]),
}


def scenes(kinds, seed, sides=(32, 42), shape=str, colour=lambda _: (235, 225, 210), rider=None):
    """`kinds` holds each image's labels. A `rider` is drawn over the upper half of each object."""
    rng, images, boxes, labels = np.random.default_rng(seed), [], [], []
    for index, own in enumerate(kinds):
        picture = Image.fromarray(texture(160, 170, 100 * seed + index) // 3)
        drawn = []
        for label, cell in zip(own, rng.permutation(4), strict=False):
            radius = rng.uniform(*sides) / 2
            centre = complex(
                *(np.array(divmod(cell, 2)) * 80 + rng.uniform(radius, 80 - radius, 2))
            )
            drawn.append((label, centre + radius * OUTLINES[shape(label)], colour(label)))
            if rider:
                drawn.append((rider, centre + radius * (0.6 * OUTLINES[rider] - 0.4j), "red"))
        for _, points, fill in drawn:
            ImageDraw.Draw(picture).polygon([(p.real, p.imag) for p in points], fill)
        images.append(np.asarray(picture))
        boxes.append(
            [[p.real.min(), p.imag.min(), p.real.max(), p.imag.max()] for _, p, _ in drawn]
        )
        labels.append([label for label, _, _ in drawn])
    return pw.Dataset.of(images, boxes, labels)
