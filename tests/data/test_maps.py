"""Georeferenced images, and labels in a map's coordinates."""

import json
import shutil
import subprocess

import numpy as np
import pyogrio
import pytest
import rasterio
from rasterio.warp import transform

import partwise as pw
from support import texture

BOXES = np.array([[10.0, 20, 50, 70], [100, 5, 130, 45]])
EAST, NORTH, PIXEL, UTM = 404_000, 3_285_000, 0.1, "EPSG:32617"


def write_map(path, east=EAST):
    place = rasterio.Affine(PIXEL, 0, east, 0, -PIXEL, NORTH)
    with rasterio.open(path, "w", "GTiff", 160, 120, 3, UTM, place, "uint8") as file:
        file.write(texture(120, 160).transpose(2, 0, 1))
    return path


def write_labels(path, crs, boxes=BOXES, column="class"):
    """By GDAL, as QGIS would."""
    features = []
    for name, (x1, y1, x2, y2) in zip(("oak", "pine"), boxes * PIXEL, strict=True):
        corners = EAST + np.r_[x1, x2, x2, x1, x1], NORTH - np.r_[y1, y1, y2, y2, y1]
        ring = np.transpose(transform(UTM, crs, *corners)).tolist()
        shape = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": {column: name}, "geometry": shape})
    text = json.dumps({"type": "FeatureCollection", "features": features})
    about, _, shapes, columns = pyogrio.raw.read(text.encode())
    pyogrio.raw.write(path, shapes, columns, about["fields"], crs=crs, geometry_type="Polygon")
    return path


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize("name", ["trees.geojson", "trees.gpkg", "trees.shp"])
def test_labels_in_any_system_land_on_their_pixels(tmp_path, name, crs):
    write_map(tmp_path / "ortho.tif")
    for source in (write_labels(tmp_path / name, crs, column="Species"), tmp_path):
        (sample,) = pw.load_dataset(source)
        assert sample.labels.tolist() == ["oak", "pine"]
        np.testing.assert_allclose(sample.boxes, BOXES, atol=0.02)


def test_each_label_goes_to_the_image_that_it_lies_on(tmp_path):
    write_map(tmp_path / "a.tif")
    write_map(tmp_path / "b.tif", EAST + 160 * PIXEL)
    write_labels(tmp_path / "trees.gpkg", UTM, BOXES + np.outer([0, 160], [1, 0, 1, 0]))
    data = pw.load_dataset(tmp_path)
    assert [sample.labels.tolist() for sample in data] == [["oak"], ["pine"]]
    np.testing.assert_allclose(data[1].boxes, BOXES[1:], atol=0.02)


def test_labels_that_fit_no_image_name_the_cause(tmp_path):
    labels = write_labels(tmp_path / "trees.gpkg", UTM)
    with pytest.raises(pw.PartwiseError, match="no image here is georeferenced"):
        pw.load_dataset(labels)
    write_map(tmp_path / "elsewhere.tif", EAST + 5000)
    with pytest.raises(pw.PartwiseError, match="none of its shapes lies on elsewhere"):
        pw.load_dataset(labels)
    for content in (labels.read_bytes()[:3000], b"<OGRVRTDataSource/>"):
        labels.write_bytes(content)
        with pytest.raises(pw.PartwiseError, match=r"trees\.gpkg"):
            pw.load_dataset(labels)


def test_gdal_reads_the_export_where_the_objects_are(tmp_path):
    data = pw.Dataset.of([write_map(tmp_path / "ortho.tif")], [BOXES], [["oak", "pine"]])
    data.export("geojson", out := tmp_path / "out.geojson")
    assert pyogrio.read_info(out)["crs"] == "EPSG:4326"
    expected = pyogrio.read_bounds(write_labels(tmp_path / "true.gpkg", "EPSG:4326"))[1]
    np.testing.assert_allclose(pyogrio.read_bounds(out)[1], expected, rtol=0, atol=1e-8)
    np.testing.assert_allclose(pw.load_dataset(out)[0].boxes, BOXES, atol=0.02)


def test_any_other_image_gives_pixels_for_qupath(detector, figures):
    found = detector.detect(image := figures[1][0].image)
    first = found.to_geojson(image)["features"][0]
    assert first["properties"]["objectType"] == "detection"
    assert first["properties"]["classification"] == {"name": "figure"}
    np.testing.assert_allclose(
        first["geometry"]["coordinates"][0][0], found.boxes[0, :2], atol=0.01
    )


def test_the_real_sample(shared, tmp_path):
    pw.load_dataset(shared / "formats/geotiff").export("geojson", out := tmp_path / "out.geojson")
    features = json.loads(out.read_text())["features"]
    assert len(features) == 61
    assert [-81.989889, 29.692624] in np.round(
        features[0]["geometry"]["coordinates"][0], 6
    ).tolist()
    if shutil.which("ogrinfo"):
        report = subprocess.check_output(["ogrinfo", "-so", "-al", out], text=True)
        assert "Feature Count: 61" in report and "WGS 84" in report
