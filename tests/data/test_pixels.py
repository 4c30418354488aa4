"""Values of every type, transparency, and TIFF's many layouts."""

import warnings

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import partwise as pw
from partwise.images.intensity import learn_range
from partwise.images.pixels import PLAIN, ReadOptions, image_size, read_pixels
from support import dim, discs, texture

pytestmark = pytest.mark.filterwarnings("error::partwise.PartwiseWarning")
RGB = texture(40, 60)
GREY = RGB[..., 0].copy()
GREY[0, :2] = 0, 255
TYPES = [
    ("int8", 1, -128),
    ("int16", 4, -1000),
    ("uint16", 8, 300),
    ("int32", 1000, -(10**6)),
    ("uint32", 1, 4 * 10**9),
    ("int64", 7, 10**12),
    ("float16", 1, 100),
    ("float32", 5.5, 300),
    ("float32", 1e-5, 0.001),
    ("float64", 1e-3, -1e8),
]


@pytest.mark.parametrize(("kind", "scale", "offset"), TYPES)
def test_every_type_goes_through_the_learned_range(tmp_path, kind, scale, offset):
    for name, levels in (("full", GREY), ("dark", GREY // 4)):
        tifffile.imwrite(tmp_path / f"{name}.tif", (levels * float(scale) + offset).astype(kind))
    reading = learn_range([tmp_path / "full.tif", tmp_path / "dark.tif"], PLAIN)
    for image in (tmp_path / "dark.tif", tifffile.imread(tmp_path / "dark.tif")):
        np.testing.assert_allclose(read_pixels(image, "rgb", reading)[..., 0], GREY // 4, atol=0.01)


@pytest.mark.parametrize("kind", ["int16", "uint32", "float32"])
def test_without_a_learned_range_a_file_takes_its_own(tmp_path, kind):
    tifffile.imwrite(tmp_path / "a.tif", GREY.astype(kind) * 3 + 70)
    np.testing.assert_allclose(pw.resize(tmp_path / "a.tif", 1) * 255, GREY, atol=0.01)


@pytest.mark.parametrize("missing", [np.nan, -9999])
def test_pixels_without_data_are_black(tmp_path, missing):
    values = GREY.astype(np.float32) + 500
    values[5:9] = missing
    tifffile.imwrite(tmp_path / "a.tif", values, extratags=[(42113, "s", 0, "-9999")])
    pixels = read_pixels(tmp_path / "a.tif", "rgb", learn_range([tmp_path / "a.tif"], PLAIN))
    np.testing.assert_allclose(pixels[..., 0], np.where(values > 0, GREY, 0), atol=0.01)


def test_a_model_keeps_a_range_of_floats(tmp_path):
    def signed(data):
        images = [sample.image[..., 0] / 50 - 4 for sample in data]
        return pw.Dataset.of(images, [sample.boxes for sample in data], "disc")

    pw.Detector().fit(signed(discs(6))).save(tmp_path / "model")
    assert pw.load(tmp_path / "model").evaluate(signed(discs(3, seed=50))).ap50 > 0.95


def test_an_image_outside_the_range_is_pointed_out():
    reading = learn_range([dim(RGB)], PLAIN)
    with pytest.warns(pw.PartwiseWarning, match="lie outside"):
        read_pixels(GREY.astype(np.uint16) * 257, "rgb", reading)
    np.testing.assert_allclose(read_pixels(GREY / 255, "rgb", reading)[..., 0], GREY, atol=1e-4)


def test_few_bits_and_inverted_values(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", deep := GREY * np.uint16(257), photometric="miniswhite")
    np.testing.assert_allclose(read_pixels(tmp_path / "a.tif")[..., 0], 255 - deep / 257, atol=1e-3)
    packed = GREY[:, ::2] // 16 * 16 + GREY[:, 1::2] // 16
    tifffile.imwrite(tmp_path / "b.tif", packed, metadata=None)
    with tifffile.TiffFile(tmp_path / "b.tif", mode="r+") as tiff:
        tiff.pages.first.tags["BitsPerSample"].overwrite(4)
        tiff.pages.first.tags["ImageWidth"].overwrite(60)
    np.testing.assert_array_equal(read_pixels(tmp_path / "b.tif")[..., 0], GREY // 16 * 17)


@pytest.mark.parametrize("magic", ["P6", "P3"])
def test_sixteen_bits_of_ppm(tmp_path, magic):
    values = RGB.astype(">u2") * 4
    body = (
        values.astype(">u2").tobytes()
        if magic == "P6"
        else " ".join(map(str, values.flat)).encode()
    )
    (tmp_path / "a.ppm").write_bytes(f"{magic} 60 40 4095\n".encode() + body)
    np.testing.assert_allclose(pw.resize(tmp_path / "a.ppm", 1), values / 4095, atol=1e-5)


@pytest.mark.parametrize("mode", ["P", "CMYK", "RGB", "L"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_tiffs_orientation(tmp_path, mode, orientation):
    stored = Image.fromarray(RGB).convert(mode)
    stored.getexif()[0x0112] = orientation
    stored.save(tmp_path / "a.tif", tiffinfo={0x0112: orientation})
    shown = ImageOps.exif_transpose(stored).convert("L" if mode == "L" else "RGB")
    np.testing.assert_array_equal(read_pixels(tmp_path / "a.tif"), np.atleast_3d(shown))
    assert image_size(tmp_path / "a.tif") == shown.size


def plane(path, **chosen):
    with warnings.catch_warnings(action="ignore"):
        return int(read_pixels(path, "rgb", ReadOptions(**chosen)).max())


def test_previews_appended_pages_and_one_header_for_all(tmp_path):
    stack = np.arange(6, dtype=np.uint8).reshape(3, 2, 1, 1) * np.ones((40, 60), np.uint8)
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        tiff.write(RGB[::4, ::4], subfiletype=1)
        for page in stack[1]:
            tiff.write(page)
    assert (image_size(path), plane(path), plane(path, page=1)) == ((60, 40), 2, 3)
    tifffile.imwrite(path, stack, imagej=True, truncate=True, metadata={"axes": "ZCYX"})
    assert (plane(path), plane(path, page=2, channel=1)) == (0, 5)


def ome(*images):
    """Each image is a list of (attribute, plane, file, page)."""
    text = ""
    for number, planes in enumerate(images):
        axis = planes[0][0]
        sizes = " ".join(f'Size{a}="{len(planes) if a == axis else 1}"' for a in "CZT")
        text += (
            f'<Image ID="Image:{number}"><Pixels ID="Pixels:{number}" DimensionOrder="XYCZT" '
            f'Type="uint8" SizeX="60" SizeY="40" {sizes}>'
        )
        for _, first, file, page in planes:
            text += f'<TiffData First{axis}="{first}" IFD="{page}" PlaneCount="1">'
            text += f'<UUID FileName="{file}.ome.tif">urn:uuid:{file}</UUID></TiffData>'
        text += "</Pixels></Image>"
    space = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return lambda own: (
        f'<?xml version="1.0"?><OME xmlns="{space}" UUID="urn:uuid:{own}">{text}</OME>'
    )


@pytest.mark.parametrize(
    ("description", "first", "second"),
    [
        (ome([("C", 0, "a", 1), ("C", 1, "a", 0)]), 11, None),
        (ome([("C", 0, "a", 0), ("C", 1, "b", 0)]), 10, 10),
        (ome([("T", 0, "a", 0), ("T", 1, "b", 0)]), 10, 20),
        (ome([("C", 0, "a", 0)], [("C", 0, "b", 0)]), 10, 20),
    ],
    ids=["pages in another order", "channels in two files", "times", "positions"],
)
def test_ome_says_which_page_is_which(tmp_path, description, first, second):
    for name, value in (("a", 10), ("b", 20)):
        pages = np.full((2, 40, 60), [[[value]], [[value + 1]]], np.uint8)
        options = {"description": description(name), "metadata": None, "ome": False}
        tifffile.imwrite(tmp_path / f"{name}.ome.tif", pages, **options)
    assert plane(tmp_path / "a.ome.tif") == first
    assert second is None or plane(tmp_path / "b.ome.tif") == second


ALPHA = np.resize(np.uint8([0, 128, 255]), (40, 60, 1))
RGBA = np.dstack([RGB, ALPHA])


def over_white(picture):
    white = Image.new("RGBA", picture.size, "white")
    return np.asarray(Image.alpha_composite(white, picture.convert("RGBA")))[..., :3]


@pytest.mark.parametrize("name", ["RGBA.png", "LA.png", "RGBA.tif", "LA.tif", "P.png", "RGBA.gif"])
def test_transparent_files_lie_over_white(tmp_path, name):
    Image.fromarray(RGBA).convert(name.split(".")[0]).save(path := tmp_path / name)
    expected = over_white(Image.open(path))
    assert (expected[:, ::3] == 255).all()
    np.testing.assert_allclose(np.broadcast_to(read_pixels(path), RGB.shape), expected, atol=1)


def test_transparent_arrays_and_premultiplied_tiffs(tmp_path):
    multiplied = np.dstack([np.rint(RGB * (ALPHA / 255)), ALPHA]).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", multiplied, extrasamples=["assocalpha"])
    for image in (RGBA, RGBA / 255, RGBA * np.uint16(257), tmp_path / "a.tif"):
        np.testing.assert_allclose(read_pixels(image), over_white(Image.fromarray(RGBA)), atol=1)
    np.testing.assert_array_equal(read_pixels(RGBA[..., [2, 1, 0, 3]], "bgr"), read_pixels(RGBA))


def test_a_fourth_band_is_no_alpha(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGBA, photometric="rgb", extrasamples=["unspecified"])
    np.testing.assert_array_equal(read_pixels(tmp_path / "a.tif"), RGB)
    tifffile.imwrite(tmp_path / "b.tif", RGBA * np.uint16(4), photometric="rgb")
    np.testing.assert_allclose(read_pixels(tmp_path / "b.tif"), RGB * (4 / 257), atol=1e-4)
