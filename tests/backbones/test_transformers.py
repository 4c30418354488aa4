"""Hugging Face models that run in PyTorch."""

import json
import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

import partwise as pw
from partwise.backbones import backbone as backbones
from support import shapes

REAL = "facebook/dinov2-small"


@pytest.fixture
def tiny_resnet(tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the extra 'backbone'")

    def save():
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
        transformers.ResNetModel(config).save_pretrained(tmp_path / "network")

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
    assert np.linalg.norm(network(pixels).maps[0] - expected) < 0.08 * np.linalg.norm(expected)

    pw.Detector(backbone=REAL).fit(figures[0].subset(range(12))).save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 4e6
    assert pw.load(tmp_path / "model").evaluate(figures[1].subset(range(4))).ap50 > 0.9
    assert f"{REAL}, revision {network.identity.revision}" in cli("info", "model").stdout
