import json
import pickle
import shutil
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.numpy import load_file, save_file

import partwise as pw
import twins
from partwise import _core
from partwise.backbones import backbone as backbones
from partwise.models.types import FeatureSpec
from support import assert_same_detections, shapes, texture

REAL = "facebook/dinov2-small"


def speckle(pixels):
    """Sees what HOG and colour cannot: whether the noise of red and green goes together."""
    blocks = pixels.reshape(pixels.shape[0] // 16, 16, -1, 16, 3).astype(np.float32)
    red, green, _ = np.moveaxis(blocks - blocks.mean(axis=(1, 3), keepdims=True), -1, 0)
    return np.dstack([(a * b).mean(axis=(1, 3)) for a, b in ((red, green), (red, red))])


def hidden_squares(count, seed):
    rng, images, boxes = np.random.default_rng(seed), [], []
    for _ in range(count):
        noise, (x, y) = rng.integers(-40, 41, (128, 128)), rng.integers(5, 75, 2)
        signs = np.ones((128, 128), int)
        signs[y : y + 48, x : x + 48] = -1
        # Blue is the strongest channel everywhere, so HOG follows it alone.
        planes = [noise // 4, signs * noise // 4, 3 * rng.integers(-40, 41, (128, 128))]
        images.append((128 + np.dstack(planes)).astype(np.uint8))
        boxes.append([[x, y, x + 48, y + 48]])
    return pw.Dataset.of(images, boxes)


@pytest.fixture(scope="module")
def seeing():
    calls = []

    def counting(pixels):
        calls.append(pixels.shape)
        return speckle(pixels)

    detector = pw.Detector(backbone=counting, memory_mb=0).fit(hidden_squares(12, 0))
    assert calls.count((448, 448, 3)) == 12
    detector.backbone = speckle
    return detector


@given(st.integers(1, 9), st.integers(1, 9), st.integers(-2, 4), st.booleans())
def test_backbone_channels_equal_their_plain_twin(instruction_set, rows, columns, level, hog):
    image, cells = (
        texture(96, 128),
        np.random.default_rng(rows).integers(0, 128, (rows, columns, 8), np.uint8),
    )
    spec = FeatureSpec(8, 2, 1, border=True, backbone_channels=8, hog=hog)
    (ours,) = _core.feature_maps((image, cells), spec, [level], spec.channels)
    steps = spec.unit(level) * np.array([rows / 96, columns / 128])
    np.testing.assert_allclose(
        ours[..., -8:], twins.resample_cells(cells, ours.shape[:2], steps) / 127, atol=1e-5
    )
    if hog:
        plain = _core.feature_maps(image, FeatureSpec(8, 2, 1, border=True), [level], 32)[0]
        np.testing.assert_array_equal(ours[..., :32], plain)


def test_a_backbone_finds_what_hog_cannot_see(seeing, instruction_set):
    test = hidden_squares(8, 1)
    assert seeing.evaluate(test).ap50 > 0.9
    fast, exact = (seeing.detect(test[0].image, exhaustive=own)[0] for own in (False, True))
    np.testing.assert_allclose(fast.boxes, exact.boxes, atol=2)  # More windows vote in the second.


def test_hog_alone_cannot():
    assert pw.Detector().fit(hidden_squares(12, 0)).evaluate(hidden_squares(8, 1)).ap50 < 0.5


def test_the_file_needs_the_same_callable(seeing, detector, tmp_path):
    seeing.save(path := tmp_path / "model")
    image = hidden_squares(1, 2)[0].image
    combined = pw.Detector.combine([detector, seeing])
    for again in (pw.load(path, backbone=speckle), pickle.loads(pickle.dumps(seeing)), combined):
        assert_same_detections(again.detect(image), seeing.detect(image))
    with pytest.raises(pw.PartwiseError, match=r"pw\.load\(path, backbone="):
        pw.load(path)
    with pytest.raises(pw.PartwiseError, match="other weights"):
        pw.load(path, backbone=lambda pixels: 2 * speckle(pixels))


def test_the_network_runs_once_for_each_image(seeing, tmp_path):
    calls, image = [], hidden_squares(1, 2)[0].image

    def counting(pixels):
        calls.append(len(pixels))
        return speckle(pixels)

    data = hidden_squares(5, 3)
    other = pw.Detector(backbone=speckle).fit([s.image for s in data], [s.boxes for s in data], "b")
    seeing.save(tmp_path / "a"), other.save(tmp_path / "b")
    both = pw.load(tmp_path / "a", tmp_path / "b", backbone=counting)
    pw.PyramidMatchClassifier(backbone=speckle).fit(*shapes(3)).save(tmp_path / "c")
    classifier = pw.load(tmp_path / "c", backbone=counting)
    calls.clear()
    both.detect(image), classifier.predict([image]), classifier.explain([image])
    assert calls == [448, 256, 256]


def test_it_is_explained(seeing, tmp_path):
    test = hidden_squares(2, 1)
    terms = seeing.explain(test[0].image)[0].terms
    assert max(terms, key=terms.get) in ("backbone", "linear margin")
    pw.write_report(tmp_path / "page.html", seeing, test)
    assert "<td>backbone</td>" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("method", ["Image", "PyramidMatch", "ObjectToClass", "StructureKernel"])
def test_classifiers(method, tmp_path):
    def cut(count, seed):
        data = hidden_squares(count, seed)
        inside = [s.image[int(s.boxes[0, 1]) :, int(s.boxes[0, 0]) :][:48, :48] for s in data]
        return inside + [one[..., [0, 0, 2]] for one in inside], ["apart"] * count + [
            "together"
        ] * count

    getattr(pw, f"{method}Classifier")(backbone=speckle).fit(*cut(6, 0)).save(tmp_path / "model")
    model, (images, labels) = pw.load(tmp_path / "model", backbone=speckle), cut(4, 1)
    assert model.score(images, labels) == 1
    (verdict,) = model.explain(images[:1])
    assert sum(verdict.terms.values()) == pytest.approx(verdict.margin, abs=1e-3)
    assert verdict.terms["whole image"] > 0 and verdict.matches[0].label == "apart"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": 7}, "Hugging Face name, a folder or a callable"),
        ({"backbone": lambda pixels: pixels[0]}, "rows x columns x channels"),
        ({"backbone": speckle, "rotations": 4}, "cannot be rotated"),
        ({"backbone": "some/model"}, r'pip install "partwise\[backbone\]"'),
    ],
)
def test_mistakes_are_explained(options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "partwise.backbones.hub", None)
    with pytest.raises(pw.PartwiseError, match=message):
        pw.Detector(**options).fit(hidden_squares(5, 0))


@pytest.fixture
def tiny_resnet(tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the extra 'backbone'")

    def save():
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
        transformers.ResNetModel(config).save_pretrained(tmp_path / "network")
        backbones._opened.clear()

    save()
    settings = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (tmp_path / "network/preprocessor_config.json").write_text(json.dumps(settings))
    return tmp_path / "network", save


def test_a_folder_whose_weights_change(tiny_resnet, tmp_path):
    (folder, save_other_weights), (images, labels) = tiny_resnet, shapes(3)
    model = pw.PyramidMatchClassifier(words=20, backbone=folder).fit(images, labels)
    model.save(tmp_path / "model")
    shutil.copytree(folder, tmp_path / "copy")
    save_other_weights()
    with pytest.raises(pw.PartwiseError, match="other weights"):
        pw.load(tmp_path / "model")
    assert len(pw.load(tmp_path / "model", backbone=tmp_path / "copy").predict(images)) == 9


def test_a_repositorys_code_is_not_run(tiny_resnet, tmp_path):
    folder, _ = tiny_resnet
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(pw.PartwiseError, match="architecture that Transformers has"):
        backbones.open_network(folder)
    assert not (tmp_path / "ran").exists()


SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def tiny_network(folder, model, config, **settings):
    transformers = pytest.importorskip("transformers", reason="needs the extra 'backbone'")
    options = getattr(transformers, f"{config}Config")(**SMALL, **settings)
    getattr(transformers, model)(options).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"do_normalize": false}')
    return folder


def test_missing_weights_are_refused_only_where_they_are_needed(tmp_path):
    # A classifier's file has no pooler, which the map does not pass through.
    tiny_network(tmp_path / "whole", "ViTForImageClassification", "ViT")
    assert backbones.open_network(tmp_path / "whole").stride == 16
    weights = load_file(file := tiny_network(tmp_path, "ViTModel", "ViT") / "model.safetensors")
    kept = {name: values.copy() for name, values in weights.items() if "cls_token" not in name}
    save_file(kept, file, {"format": "pt"})
    with pytest.raises(pw.PartwiseError, match="lack weights"):
        backbones.open_network(tmp_path)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("Yolos", {"num_detection_tokens": 1}, "no grid"),
        ("ViTMAE", {}, "no grid"),
        ("ViTMAE", {"mask_ratio": 0.0}, "shuffled"),
    ],
)
def test_tokens_that_are_no_grid_are_refused(tmp_path, name, settings, message):
    tiny_network(tmp_path, f"{name}Model", name, **settings)
    with pytest.raises(pw.PartwiseError, match=message):
        backbones.open_network(tmp_path)


def test_a_network_of_another_library_is_one_line(tiny_resnet):
    folder, _ = tiny_resnet
    (folder / "config.json").write_text('{"architecture": "resnet18", "pretrained_cfg": {}}')
    with pytest.raises(pw.PartwiseError, match=r"^[^\n]*architecture that Transformers has[^\n]*$"):
        backbones.open_network(folder)


def test_no_network(tiny_resnet, monkeypatch, capsys):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(pw.PartwiseError, match="could not be downloaded"):
        backbones.open_network("nobody/nothing")
    assert "downloading the weights of 'nobody/nothing'" in capsys.readouterr().err


def test_the_real_network(figures, tmp_path, cli):
    transformers = pytest.importorskip("transformers", reason="needs the extra 'backbone'")
    torch, network = sys.modules.get("torch") or __import__("torch"), backbones.open_network(REAL)
    pixels = np.asarray(Image.fromarray(figures[1][0].image).resize((224, 168)))
    batch = (torch.tensor(pixels) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
        [0.229, 0.224, 0.225]
    )
    plain = transformers.AutoModel.from_pretrained(REAL)(batch.permute(2, 0, 1)[None])
    expected = plain.last_hidden_state[0, 1:].detach().numpy().reshape(12, 16, -1)
    assert np.linalg.norm(network(pixels).cells - expected) < 0.08 * np.linalg.norm(expected)
    assert network(np.tile(pixels, (1, 9, 1))).cells.shape == (12, 144, 384)

    pw.Detector(backbone=REAL).fit(figures[0].subset(range(8))).save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 3e6
    assert pw.load(tmp_path / "model").evaluate(figures[1].subset(range(4))).ap50 > 0.9
    assert f"{REAL}, revision {network.identity.revision}" in cli("info", "model").stdout
