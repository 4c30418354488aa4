"""Microscopes' and phones' images."""

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

import partwise as pw
from partwise.images.pixels import ReadOptions, image_size, read_pixels, read_raster
from support import dim, discs, shapes, texture, write_coco

STACK = np.random.default_rng(0).integers(0, 4096, (3, 2, 20, 30), np.uint16)


def values(path, **plane):
    return read_raster(path, "rgb", ReadOptions(**plane)).values


@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"byteorder": ">"}, None])
def test_sixteen_bits_of_colour_are_all_read(tmp_path, options):
    colour = STACK[:, 0].transpose(1, 2, 0).copy()
    path = tmp_path / ("a.png" if options is None else "a.TIF")
    if options is None:
        path.write_bytes(imagecodecs.png_encode(colour))
    else:
        tifffile.imwrite(path, colour, photometric="rgb", **options)
    np.testing.assert_array_equal(values(path), colour)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_channel_and_page_of_a_hyperstack(tmp_path, kind):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK, metadata={"axes": "ZCYX"}, **{kind: True})
    np.testing.assert_array_equal(values(path, page=2, channel=1)[..., 0], STACK[2, 1])
    with pytest.warns(pw.PartwiseWarning, match="--page"):
        np.testing.assert_array_equal(values(path, channel=1)[..., 0], STACK[0, 1])
    with pytest.warns(pw.PartwiseWarning, match="--channel"):
        np.testing.assert_array_equal(values(path, page=1)[..., 0], STACK[1, 0])
    for plane in ({"page": 3, "channel": 0}, {"page": 0, "channel": 2}):
        with pytest.raises(pw.PartwiseError, match=r"a\.tif: .* from 0 to"):
            values(path, **plane)


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)])
def test_a_stack_that_does_not_name_its_axes(tmp_path, axes):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK[0].transpose(axes))
    np.testing.assert_array_equal(values(path, channel=1)[..., 0], STACK[0, 1])
    assert image_size(path) == (30, 20)


@pytest.mark.parametrize("suffix", ["webp", "heic"])
def test_phones_formats(tmp_path, suffix):
    pillow_heif.register_heif_opener()
    pixels, exif = texture(64, 96), Image.Exif()
    exif[0x0112] = 6
    options = {"lossless": True} if suffix == "webp" else {"quality": -1, "chroma": 444}
    Image.fromarray(np.rot90(pixels)).save(
        path := tmp_path / f"a.{suffix}", exif=exif.tobytes(), **options
    )
    np.testing.assert_allclose(read_pixels(path).astype(int), pixels, atol=3)
    assert image_size(path) == (96, 64)


def test_the_intensity_range_is_learned_once(tmp_path):
    def dimmed(data):
        return pw.Dataset.of([dim(s.image) for s in data], [s.boxes for s in data], "disc")

    pw.Detector().fit(dimmed(discs(10))).save(tmp_path / "model")
    detector, test = pw.load(tmp_path / "model"), dimmed(discs(6, seed=50))
    assert (detector.families_[0].reading.darkest, detector.families_[0].reading.brightest) == (
        300,
        990,
    )
    assert detector.evaluate(test).ap50 > 0.95
    assert np.asarray(detector.detect(test[0].image).draw(test[0].image)).mean() > 40
    empty_well = np.random.default_rng(0).poisson(320, (160, 160)).astype(np.uint16)
    assert not len(detector.detect(empty_well))


def test_a_classifier_of_dim_images_equals_one_of_plain_images():
    images, labels = shapes(6)
    images[0] = images[0].copy()
    images[0][:2], images[0][2:4] = 0, 255
    margins = [
        pw.PyramidMatchClassifier(words=20, inputs="images").fit(own, labels).margins(own)
        for own in ([dim(i) for i in images], [i[..., 0] / 255 for i in images])
    ]
    np.testing.assert_allclose(*margins, atol=0.1)


def test_a_model_remembers_its_channel(cli, tmp_path):
    def in_green(data):
        images = [
            np.dstack([texture(160, 160, i)[..., 0], s.image[..., :2]]) * np.uint8([1, 1, 0])
            for i, s in enumerate(data)
        ]
        return pw.Dataset.of(images, [sample.boxes for sample in data], "disc")

    write_coco(in_green(discs(8)), tmp_path, "train")
    write_coco(in_green(discs(1, seed=50)), tmp_path, "test")
    cli("train", tmp_path, "-o", "model", "--channel", 1)
    assert "channel 1" in cli("info", "model").stdout
    assert "3 objects" in cli("predict", "model", "images/test-0.png").stdout
    assert "0 objects" in cli("predict", "model", "images/test-0.png", "--channel", 2).stdout
