"""Tiled TIFFs that are too large to read at once."""

import json
from pathlib import Path

import joblib
import numpy as np
import pytest
import tifffile
from PIL import Image

import partwise as pw
from partwise import _core
from partwise.detection import windows
from partwise.detection.options import DetectOptions
from partwise.images.decoding import as_huge
from partwise.images.pixels import read_pixels
from partwise.images.windows import Window
from support import assert_same_detections, discs, texture, write_huge
from twins import overlaps

PLACES = [0, 3072, 132_096]
"""The second piece lies across the border of two windows."""


@pytest.fixture(scope="module")
def disc_detector():
    return pw.Detector(rotations=1).fit(discs(8))


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """Its file, and its objects."""
    path = tmp_path_factory.mktemp("slide") / "slide.tif"
    pieces = dict(zip(PLACES, discs(3, seed=20, size=512, per_image=9), strict=True))
    write_huge(path, {x: sample.image for x, sample in pieces.items()})
    return path, np.vstack([sample.boxes + (x, 0) * 2 for x, sample in pieces.items()])


def assert_found(boxes, objects):
    assert len(boxes) == len(objects) and (overlaps(objects, boxes).max(axis=1) > 0.7).all()


@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.float32])
def test_a_window_has_the_pixels_of_the_whole(tmp_path, kind):
    values = texture(300, 400).astype(kind) * kind(1 / 255 if kind is np.float32 else 1)
    tifffile.imwrite(tmp_path / "a.tif", values, tile=(64, 64), photometric="rgb")
    window = Window(tmp_path / "a.tif", (30, 70, 230, 270))
    np.testing.assert_array_equal(read_pixels(window), read_pixels(window.path)[70:270, 30:230])


def test_a_reduced_window_is_the_average_however_it_is_read(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", values := texture(300, 400), tile=(64, 64))
    monkeypatch.setattr("partwise.images.windows._READ_SIDE", 90)
    expected = values[20:, 40:].reshape(70, 4, 90, 4, 3).mean(axis=(1, 3))
    reduced = read_pixels(Window(tmp_path / "a.tif", (40, 20, 400, 300), 4))
    np.testing.assert_allclose(reduced, expected, atol=0.51)


def test_windows_find_what_a_search_of_the_whole_finds(detector, figures, tmp_path, monkeypatch):
    images = [sample.image for sample in [*figures[1], *figures[0]]]
    mosaic = np.vstack([np.hstack(images[row : row + 5]) for row in range(0, 30, 5)])
    tifffile.imwrite(tmp_path / "a.tif", mosaic, tile=(256, 256))
    monkeypatch.setattr(windows, "_SIDE", 1000)
    whole = Window(tmp_path / "a.tif", (0, 0, 2000, 1800))
    found, _ = windows.search_in_windows(detector.families_, whole, None, DetectOptions(), False)
    expected = detector.detect(mosaic)
    assert len(found) == len(expected) > 30
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.01)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)


def test_empty_windows_are_skipped(disc_detector, slide, monkeypatch):
    searched, detect = [], _core.Detector.detect
    monkeypatch.setattr(_core.Detector, "detect", lambda *a: searched.append(1) or detect(*a))
    assert_found(disc_detector.detect(slide[0], max_size=60).boxes, slide[1])
    assert len(searched) <= 3 < len(list(as_huge(slide[0]).grid(windows._SIDE)))


def test_windows_spread_over_dask(disc_detector, slide):
    from distributed import Client

    with Client(processes=False, dashboard_address=None), joblib.parallel_config(backend="dask"):
        found = disc_detector.detect(slide[0], max_size=60)
    assert_same_detections(found, disc_detector.detect(slide[0], max_size=60))


def test_from_labels_on_a_slide_to_pictures_and_geojson(cli, slide, tmp_path):
    path, objects = slide
    pw.Dataset.of([path], [objects], "disc").export("geojson", tmp_path / "labels.geojson")
    cli("train", "labels.geojson", "--images", path.parent, "-o", "model", "--rotations", 1)
    outputs = "--draw", "drawn", "--crops", "crops", "--export", "geojson", "-o", "found.geojson"
    printed = cli("predict", "model", path, "--json", *outputs).stdout
    assert_found(np.array([one["box"] for one in json.loads(printed)["detections"]]), objects)
    assert_found(pw.load_dataset(tmp_path / "found.geojson", images=path.parent)[0].boxes, objects)
    assert Image.open(tmp_path / "drawn/slide.tif.png").size == (8320, 32)
    crops = list(Path(tmp_path, "crops/disc").iterdir())
    assert len(crops) == len(objects) and np.median(Image.open(crops[0])) > 150


def test_a_huge_image_without_tiles_is_refused(disc_detector, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", shape=(14336, 14336), dtype=np.uint8)
    with pytest.raises(pw.PartwiseError, match="TILED=YES"):
        disc_detector.detect(tmp_path / "a.tif")
