"""Writes small model files for the C++ reader's fuzzer to start from: fuzz_seeds.py FOLDER"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from partwise.models.types import KernelModel, KernelTerm, Projection, Quantised, View
from support import detector_of, random_head, random_star, with_rigid


def small_kernel():
    rng = np.random.default_rng(0)
    views = [View("cells", size=(2, 2)), View("cells", 0), View("layout", 1), View("margin")]

    def values(*shape):
        return rng.normal(0, 0.1, shape).astype(np.float32)

    projections = tuple(
        Projection(
            view.kind, view, Quantised.of(values(3, view.length), 1), values(3), KernelTerm(3)
        )
        for view in views
    )
    support, images = Quantised.of(values(4, 12), 0), np.zeros(4, np.int32)
    return KernelModel(
        projections, support, values(5, 4), values(5), 0.7, images, values(4, 4), ("a",)
    )


if __name__ == "__main__":
    star = random_star(
        scale_radius=1, min_cells=3.0, image_side=60.0, chosen_level=0, padding=(1, 1)
    )
    regressed = replace(star.components[0], box_regression=np.zeros((4, 7), np.float32))
    detector_of(replace(star, components=(regressed,)), edges=random_head(16, ())).save(
        Path(sys.argv[1], "linear")
    )
    detector_of(with_rigid(star), kernel=small_kernel(), rotations=2).save(
        Path(sys.argv[1], "kernel")
    )
