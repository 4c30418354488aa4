import numpy as np
import pytest
from PIL import Image

import partwise as pw
from partwise.images.pixels import image_size, read_pixels
from support import texture

RGB = texture(40, 75)
RGBA = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
FORMS = {
    "pil": (Image.fromarray(RGB), "rgb"),
    "rgba": (RGBA, "rgb"),
    "bgr": (RGB[..., ::-1].copy(), "bgr"),
    "bgra": (RGBA[..., [2, 1, 0, 3]].copy(), "bgr"),
    "fortran": (np.asfortranarray(RGB), "rgb"),
    "reversed": (RGB[::-1, ::-1].copy()[::-1, ::-1], "rgb"),
    "sliced": (RGB.repeat(2, axis=1)[:, ::2], "rgb"),
    "uint16": (RGB.astype(np.uint16) * 257, "rgb"),
    "big-endian": ((RGB.astype(np.uint16) * 257).astype(">u2"), "rgb"),
    "float": (RGB / 255, "rgb"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_an_image_is_the_same_image(instruction_set, form):
    image, channels = FORMS[form]
    np.testing.assert_allclose(pw.resize(image, 1, channels=channels), RGB / 255, atol=1e-6)
    np.testing.assert_array_equal(pw.hog(image, channels=channels), pw.hog(RGB))


@pytest.mark.parametrize("mode", ["L", "P", "LA", "CMYK", "1"])
def test_files_of_other_modes_read_as_their_colours(tmp_path, mode):
    picture = Image.fromarray(RGB).convert(mode)
    picture.save(tmp_path / "image.tiff")
    expected = np.asarray(picture.convert("RGB"))
    np.testing.assert_array_equal(
        np.broadcast_to(read_pixels(tmp_path / "image.tiff"), RGB.shape), expected
    )


def test_a_turned_photo_is_read_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "phone.png", exif=exif)
    np.testing.assert_array_equal(read_pixels(tmp_path / "phone.png"), RGB)
    assert image_size(tmp_path / "phone.png") == (75, 40)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((0, 5)), "not empty"),
        (np.zeros((3, 50, 50)), "channels last"),
        (np.zeros(9), "rows x columns"),
        (np.full((9, 9), np.nan), "NaN"),
        (np.full((9, 9), 200.0), r"within 0\.\.1"),
        (np.zeros((9, 9), np.int64), "int64"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "tiled TIFF"),
        ([[1, 2]], "not list"),
        ("missing.jpg", "missing.jpg: no such image"),
        (__file__, "not an image"),
    ],
)
def test_what_is_no_image_is_explained(image, message):
    with pytest.raises(pw.PartwiseError, match=message):
        pw.hog(image)
