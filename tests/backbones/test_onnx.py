"""The named backbones, and users' own ONNX files."""

import shutil
import subprocess
import sys

import joblib
import numpy as np
import pytest

import partwise as pw
from partwise.backbones import backbone as backbones
from partwise.backbones.maps import backbone_maps
from partwise.backbones.named import weights_of
from partwise.models.embedding import Embedding
from support import assert_same_detections, discs, shapes, texture, write_coco

onnx = pytest.importorskip("onnx", reason="needs the extra 'onnx'")
TWO_MAPS = """g (float[n, 3, h, w] x)
    => (float[n, 3, a, b] fine, float[n, 3, c, d] coarse, float[n, 3] m) {
    fine = AveragePool <kernel_shape = [8, 8], strides = [8, 8]> (x)
    coarse = MaxPool <kernel_shape = [16, 16], strides = [16, 16]> (x)
    m = ReduceMean <axes = [2, 3], keepdims = 0> (x) }"""
POOL = "AveragePool <kernel_shape = [16, 16], strides = [16, 16]>"


def saved(text, path, **metadata):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def test_a_users_file_with_several_maps(tmp_path, cli):
    file, image = saved(TWO_MAPS, tmp_path / "own.onnx"), discs(1, 50)[0].image
    cli("train", write_coco(discs(6), tmp_path), "-o", "model", "--backbone", "own.onnx")
    detector = pw.load(tmp_path / "model")
    assert detector.families_[0].embedding.weights == (1, 1)
    assert detector.evaluate(discs(4, 50)).ap50 > 0.9
    assert pw.ImageClassifier(backbone=file).fit(*shapes(6)).score(*shapes(3, 9)) > 0.6
    shutil.copy(file, tmp_path / "copy.onnx")
    saved(TWO_MAPS.replace("MaxPool", "AveragePool"), file)
    with pytest.raises(pw.PartwiseError, match="other weights"):
        pw.load(tmp_path / "model")
    again = pw.load(tmp_path / "model", backbone=tmp_path / "copy.onnx")
    assert_same_detections(again.detect(image), detector.detect(image))


@pytest.mark.parametrize(
    "text",
    [
        f"g (float[1, 3, h, w] x) => (float[1, 3, a, b] y) {{ y = {POOL} (x) }}",
        f"g (float[1, 3, 64, 96] x) => (float[1, 3, 4, 6] y) {{ y = {POOL} (x) }}",
        f"""g (float[1, h, w, 3] x) => (float[1, a, b, 3] y) {{
            p = Transpose <perm = [0, 3, 1, 2]> (x)
            q = {POOL} (p) y = Transpose <perm = [0, 2, 3, 1]> (q) }}""",
        f"""g (float[1, 3, h, w] x) => (float[1, a, b, 3] y) {{
            q = {POOL} (x) y = Transpose <perm = [0, 2, 3, 1]> (q) }}""",
        f"""g (float[1, 3, h, w] x) => (float[1, t, 3] y) <int64[3] s = {{1, 3, -1}}> {{
            p = {POOL} (x) q = Reshape (p, s) y = Transpose <perm = [0, 2, 1]> (q) }}""",
    ],
    ids=["plain", "fixed size", "channels last", "channels last in the map only", "tokens"],
)
def test_the_usual_layouts_read_alike(text, tmp_path):
    network = backbones.open_network(saved(text, tmp_path / "n.onnx", mean="0.5", std="[1, 2, 4]"))
    pixels = texture(64, 96)
    expected = (pixels.reshape(4, 16, 6, 16, 3).mean(axis=(1, 3)) / 255 - 0.5) / [1, 2, 4]
    np.testing.assert_allclose(network(pixels).maps[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "is no file"),
        (b"not a network", "cannot open it"),
        ("g (float[1, 5] x) => (float[1, 5] y) { y = Relu (x) }", "RGB images"),
        (
            "g (float[1, 3, h, w] x) => (float[1, 3, 1, 1] y) { y = GlobalMaxPool (x) }",
            "feature map",
        ),
    ],
)
def test_files_that_cannot_serve_are_refused_in_one_line(text, message, tmp_path):
    file = tmp_path / "n.onnx"
    if text:
        file.write_bytes(text) if isinstance(text, bytes) else saved(text, file)
    with pytest.raises(pw.PartwiseError, match=rf"^[^\n]*n\.onnx[^\n]*{message}[^\n]*$"):
        backbones.open_network(file)


@pytest.fixture(scope="module")
def weights():
    try:
        return weights_of("mobilenet")
    except pw.PartwiseError:
        pytest.skip("needs Hugging Face, for MobileNet's weights")


def test_mobilenet_needs_neither_pytorch_nor_the_network(weights, figures, tmp_path, cli):
    data = write_coco(figures[0].subset(range(8)), tmp_path)
    copy = shutil.copytree(weights, tmp_path / "copy")
    script = f"""
import os, sys
sys.modules["torch"] = sys.modules["huggingface_hub"] = None
import partwise as pw
pw.Detector(backbone={str(copy)!r}).fit(pw.load_dataset({str(data)!r})).save("model")
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert pw.load(tmp_path / "model").evaluate(figures[1].subset(range(4))).ap50 > 0.9
    (copy / "model.safetensors").write_bytes(b"other")
    assert "has other weights" in cli("predict", "model", "images", status=2).stderr
    cli("predict", "model", "images/train-0.png", "--backbone", "MobileNet")


def test_a_worker_opens_the_backbone_itself(weights):
    local = pw.Detector(backbone="mobilenet").fit(discs(4))
    with joblib.parallel_config(n_jobs=2):
        remote = pw.Detector(backbone="mobilenet").fit(discs(4))
    image = discs(1, 50)[0].image
    assert_same_detections(remote.detect(image), local.detect(image))


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 40000, 3), (700, 9, 1), (900, 1100, 1)])
def test_mobilenet_takes_any_shape(weights, shape):
    network, axes = backbones.open_network("mobilenet"), np.ones((8, 1272), np.float32)
    embedding = Embedding(network.identity, 64, False, axes[0], axes, 1.0, (1, 1, 1, 1))
    (maps,) = backbone_maps(network, np.zeros(shape, np.uint8), [embedding], shape[1::-1])
    assert maps[0].shape[:2] == tuple(4 * max(round(side / 32), 1) for side in shape[:2])


@pytest.mark.parametrize("method", ["Image", "StructureKernel"])
def test_classifiers_with_mobilenet(weights, method, tmp_path):
    getattr(pw, f"{method}Classifier")(backbone="mobilenet").fit(*shapes(5)).save(tmp_path / "m")
    assert pw.load(tmp_path / "m").score(*shapes(3, 9)) == 1


def test_a_poor_hog_model_is_told_of_a_backbone(tmp_path, cli):
    rng, data = np.random.default_rng(0), discs(6)
    unseen = pw.Dataset.of(
        [texture(160, 160, i) for i in rng.permutation(6)], [s.boxes for s in data]
    )
    for name, one, advised in (("poor", unseen, True), ("good", data, False)):
        done = cli("train", write_coco(one, tmp_path / name), "-o", f"{name}.partwise")
        assert ("--backbone mobilenet" in done.stderr.splitlines()[-1]) == advised
