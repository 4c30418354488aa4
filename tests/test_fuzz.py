"""Damaged files and wild arguments give errors, never crashes. CI repeats this under sanitizers."""

import io
import json
import tempfile
import warnings
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from safetensors.numpy import save_file

import partwise as pw
from annotations import WRITERS, picture, write
from partwise import _core
from partwise.detection.options import DetectOptions
from partwise.images.pixels import read_pixels
from partwise.learning.svm import SolverOptions
from partwise.models.archive import FORMAT_VERSION, Archive, _checksum
from partwise.models.types import FeatureSpec, KernelTerm, Suppression
from support import discs, texture, with_rigid

RELEASED = Path(__file__).parent / "models/format-1/detector.partwise"
PIECES = [
    b"",
    b"-",
    b"nan",
    b"1e999",
    b"null",
    b"[]",
    b"{}",
    b'"',
    b"<",
    b"\0",
    b"\xff",
    b"\n",
    b"9" * 400,
]
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(PIECES)), min_size=1, max_size=3
)
wholes = st.sampled_from([-(2**31), -257, -2, -1, 0, 1, 2, 3, 7, 33, 300, 2**31 - 1])
reals = st.sampled_from([np.nan, np.inf, -np.inf, -1e30, -1.0, 0.0, 1e-30, 0.5, 3.0, 1e30])
any_array = arrays(
    st.sampled_from([np.uint8, np.uint16, np.int32, np.float32, np.float64, bool]),
    array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5),
)
matrices = arrays(np.float32, array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=5))


@contextmanager
def only(*errors):
    with warnings.catch_warnings(action="ignore"), suppress(*errors):
        yield


def edited(content, changes):
    for where, length, piece in changes:
        start = int(where * len(content))
        content = content[:start] + piece + content[start + length :]
    return content


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=120)
@given(edits)
def test_damaged_annotations(tmp_path, name, changes):
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    picture(folder / "a.jpg")
    path = WRITERS[name](folder, "a.jpg")
    path.write_bytes(edited(path.read_bytes(), changes))
    with only(pw.PartwiseError):
        assert all(np.isfinite(sample.boxes).all() for sample in pw.load_dataset(folder))


@pytest.mark.parametrize("name", ["coco", "labelme", "label-studio", "via", "createml", "geojson"])
@settings(max_examples=120)
@given(st.data())
def test_json_of_the_wrong_types(tmp_path, name, data):
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    picture(folder / "a.jpg")
    path = WRITERS[name](folder, "a.jpg")
    values = st.sampled_from([None, True, -1, 10**400, 1e308, "", "\0", "x" * 5000, [], [[]], {}])
    write(path, json.dumps(with_one_change(json.loads(path.read_text()), data, lambda _: values)))
    with only(pw.PartwiseError):
        assert all(np.isfinite(sample.boxes).all() for sample in pw.load_dataset(path))


@pytest.mark.parametrize("suffix", ["png", "jpeg", "tiff", "webp", "bmp", "gif"])
@given(edits)
def test_damaged_images(tmp_path, suffix, changes):
    content = io.BytesIO()
    if suffix == "tiff":
        tifffile.imwrite(content, texture(9, 9).astype(np.uint16), photometric="rgb")
    else:
        Image.fromarray(texture(9, 9)).save(content, suffix)
    (path := tmp_path / f"a.{suffix}").write_bytes(edited(content.getvalue(), changes))
    with only(pw.PartwiseError):
        assert read_pixels(path).ndim == 3


def with_one_change(value, data, values_like):
    """Replaces one leaf, at any depth."""
    if is_dataclass(value):
        name = data.draw(st.sampled_from([field.name for field in fields(value)]))
        return replace(value, **{name: with_one_change(getattr(value, name), data, values_like)})
    if isinstance(value, dict | list | tuple) and value and data.draw(st.integers(0, 9)):
        copy = dict(value) if isinstance(value, dict) else list(value)
        key = data.draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
        copy[key] = with_one_change(copy[key], data, values_like)
        return type(value)(copy)
    return data.draw(values_like(value))


@pytest.fixture(scope="module")
def model():
    family = pw.load(RELEASED).families_[0]
    return replace(family, star=with_rigid(family.star))


@settings(max_examples=400)
@given(st.data())
def test_a_model_with_any_one_value_changed(model, data):
    def values_like(value):
        if isinstance(value, np.ndarray):
            return any_array | st.sampled_from(
                [value[:-1], value[..., 1:], value * np.float32(np.nan), value * np.float32(1e20)]
            )
        return (
            wholes if isinstance(value, int) else reals if isinstance(value, float) else st.just(())
        )

    with only(ValueError, TypeError, RuntimeError, AttributeError):
        part = data.draw(st.sampled_from(["star", "star", "kernel", "classes", "stretch"]))
        changed = replace(model, **{part: with_one_change(getattr(model, part), data, values_like)})
        image = discs(1, size=64, per_image=1)[0].image
        assert np.isfinite(
            _core.Detector([changed]).detect(image, DetectOptions(0))[0]["boxes"]
        ).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["pyramid-match", "object-to-class", "structure", "combined"])
@settings(max_examples=80)
@given(st.data())
def test_a_classifier_file_with_any_one_value_changed(tmp_path, name, data):
    """It is refused when it is opened, or else it works."""
    archive = Archive(RELEASED.with_stem(name))
    header, tensors = {"format": FORMAT_VERSION, "kind": name}, dict(archive._tensors)

    def values_like(value):
        if isinstance(value, str) and value in tensors:
            array = tensors[value]
            odd = [array[:-1], array[..., 1:], array[None], array.astype(np.float32) * -1e30]
            tensors[value] = data.draw(any_array | st.sampled_from(odd))
            return st.just(value)
        return wholes | st.sampled_from([None, "nan", "inf", "x", 0.5, 1e30, []])

    header["model"] = with_one_change(archive._model, data, values_like)
    tensors = {key: np.ascontiguousarray(array) for key, array in tensors.items()}
    header["checksum"] = _checksum(header, tensors)
    save_file(tensors, path := tmp_path / "model", {"partwise": json.dumps(header)})
    try:
        model = pw.load(path)
    except pw.PartwiseError as error:
        assert str(error).startswith(str(path)) or "backbone" in str(error)
        return
    images = [texture(40, 50)]
    assert np.isfinite(model.predict_proba(images)).all()
    assert len(model.explain(images)) == 1 and model.validation_.accuracy >= 0


@settings(max_examples=100)
@given(
    any_array,
    st.dictionaries(st.sampled_from(["threshold", "min_size", "max_size", "overlap"]), reals),
)
def test_any_array_as_an_image(model, image, options):
    detector = pw.Detector.of([model])
    for call in (
        pw.hog,
        pw.hog_pyramid,
        lambda i: pw.resize(i, 2),
        lambda i: detector.detect(i, **options),
    ):
        with only(pw.PartwiseError):
            assert len(call(image)) >= 0


@settings(max_examples=100)
@given(matrices, matrices, any_array, wholes, reals)
def test_any_arguments_to_the_bindings(first, second, other, whole, real):
    image, vector = texture(20, 20), np.ones(len(first), np.float32)
    calls = [
        lambda: _core.dot_products(first, second),
        lambda: _core.StructureKernel([KernelTerm(whole, "rbf", real)], first, whole > 2)(second),
        lambda: _core.distance_transform(first, abs(real), real, 1, 0, whole),
        lambda: _core.postprocess(
            first, vector, other, (whole, 9), whole, (real, 0), Suppression(0.5, real)
        ),
        lambda: _core.nearest(first, second, other),
        lambda: _core.match(first, second, other, other, real),
        lambda: _core.suppress_rivals(first, other, [real]),
        lambda: _core.implied_pairs(other, other),
        lambda: _core.apply_offsets(first, second, other),
        lambda: _core.resize(other, whole % 50, 3),
        lambda: _core.rotate(image, real),
        lambda: _core.rotate_back(first, whole, 3, real),
        lambda: _core.feature_maps(image, FeatureSpec(8, 2), [whole], 32),
        lambda: _core.feature_maps(
            (image, [other]), FeatureSpec(4, 2, backbone_channels=4), [0, 5], 36
        ),
        lambda: _core.FilterBank(FeatureSpec(8, 2), [other]).pool(image, [0]),
        lambda: _core.fit_kernel_svm(first, vector, vector * real, vector, SolverOptions(0.1)),
        lambda: _core.fit_linear_svm(
            other, first, vector, vector, vector, vector, SolverOptions(0.1, real)
        ),
        lambda: _core.class_distances(first, second, [whole], other, vector, False, 0, whole),
        lambda: _core.UniformBins(first, real, whole).locate(second),
        lambda: _core.SpatialBins([first], whole).locate(second),
        lambda: _core.VocabularyBins([first], whole, [real]).locate(second),
        lambda: _core.PyramidMatch(_core.UniformBins([[0.0]], 1, 2), [other])([other]),
    ]
    for call in calls:
        with only(ValueError, TypeError, RuntimeError):
            assert call() is not None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"images": ' + "[" * 10**6),
        ("a.xml", "<annotation>" + "<a>" * 10**6),
        ("data.yaml", "names: " + "[" * 10**5),
    ],
)
def test_deep_nesting_is_refused(tmp_path, name, text):
    write(tmp_path / name, text)
    write(tmp_path / "b.txt", "0 .5 .5 .1 .1")
    with pytest.raises(pw.PartwiseError, match="nests over 100 levels"):
        pw.load_dataset(tmp_path / name)


def test_an_annotation_runs_no_code_and_reads_no_entity(tmp_path):
    picture(tmp_path / "a.jpg")
    write(tmp_path / "a.txt", "0 .5 .5 .1 .1")
    write(tmp_path / "data.yaml", f"names: !!python/object/apply:os.mkdir ['{tmp_path}/ran']")
    assert pw.load_dataset(tmp_path).classes == {f"{tmp_path}/ran": 1}
    assert not (tmp_path / "ran").exists()
    entity = (
        f'<!DOCTYPE a [<!ENTITY b SYSTEM "file://{tmp_path}/a.txt">]><annotation>&b;</annotation>'
    )
    with pytest.raises(pw.PartwiseError, match="EntitiesForbidden"):
        pw.load_dataset(write(tmp_path / "a.xml", entity))


def test_an_image_beyond_the_limit_is_refused_by_its_header(tmp_path):
    (tmp_path / "a.ppm").write_bytes(b"P6 14000 14000 255 ")
    tifffile.imwrite(tmp_path / "a.tif", shape=(14000, 14000), dtype=np.uint8)
    for name in ("a.ppm", "a.tif"):
        with pytest.raises(pw.PartwiseError, match="over 170,000,000 pixels"):
            pw.hog(tmp_path / name)
