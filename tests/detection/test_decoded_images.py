"""Training keeps the pixels that it has decoded, within a limit."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import partwise as pw
from partwise.demo import draw_dataset
from partwise.detection.training.images import prepare
from partwise.detection.training.options import ImageOptions, TrainingOptions
from partwise.images.pixels import read_pixels
from support import write_coco


@pytest.mark.parametrize(("allowed", "free", "kept"), [(99, 99, 8), (3.5, 99, 3), (99, 2.5, 2)])
def test_the_first_images_are_not_decoded_again(tmp_path, monkeypatch, allowed, free, kept):
    """Both limits are in images."""
    drawn = draw_dataset(8)
    write_coco(drawn, tmp_path)
    size = drawn[0].image.shape[1::-1]
    pixels = size[0] * size[1]
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free * pixels * 48))
    options = TrainingOptions(images=ImageOptions(kept_pixels=int(allowed * pixels)))
    images = prepare(pw.load_dataset(tmp_path), [size] * 8, list(drawn.classes), options).images
    shutil.rmtree(tmp_path / "images")
    for image, sample in zip(images[:kept], drawn.samples[:kept], strict=True):
        np.testing.assert_array_equal(read_pixels(image.image), sample.image)
    for image in images[kept:]:
        with pytest.raises(pw.PartwiseError, match="no such image"):
            read_pixels(image.image)
