"""Our graphs give the maps of the libraries that published the weights."""

import sys
from unittest.mock import MagicMock

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.datasets import load_sample_image

from partwise.backbones.backbone import open_network
from partwise.backbones.named import NAMED, weights_of
from partwise.models.embedding import IMAGENET_DEVIATION, IMAGENET_MEAN

torch = pytest.importorskip("torch", reason="needs the extra 'backbone'")
PIXELS = load_sample_image("flower.jpg")[::2, ::2][:192, :288]


def batch_of(pixels):
    values = (pixels / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
    return torch.tensor(values, dtype=torch.float32).permute(2, 0, 1)[None]


def test_mobilenet_equals_timm(monkeypatch):
    # timm imports torchvision for its data loaders, and that has no build for every PyTorch.
    for name in ("", ".datasets", ".ops.misc", ".transforms", ".transforms.functional"):
        monkeypatch.setitem(sys.modules, f"torchvision{name}", MagicMock())
    model = pytest.importorskip("timm").create_model("mobilenetv3_large_100").eval()
    weights = load_file(weights_of("mobilenet") / "model.safetensors")
    model.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    stages = [model.bn1(model.conv_stem(batch_of(PIXELS)))]
    for stage in model.blocks:
        stages.append(stage(stages[-1]))
    for ours, number in zip(open_network("mobilenet")(PIXELS).maps, (2, 4, 5, 6), strict=True):
        theirs = stages[number + 1][0].permute(1, 2, 0).detach().numpy()
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


def test_dinov2_equals_transformers():
    from transformers import AutoModel

    from partwise.backbones import graphs
    from partwise.backbones.runtime import GraphNetwork

    published, pixels = NAMED["dinov2"], PIXELS[:182, :280]
    model = AutoModel.from_pretrained(published.repository, revision=published.revision)
    theirs = model(batch_of(pixels)).last_hidden_state[0].detach().numpy()
    graph = graphs.dinov2(load_file(weights_of("dinov2") / "model.safetensors"), quantised=False)
    exact, fast = GraphNetwork(graph, None, 14, None)(pixels), open_network("dinov2")(pixels)
    np.testing.assert_allclose(exact.maps[0], theirs[1:].reshape(13, 20, -1), atol=2e-3)
    np.testing.assert_allclose(exact.class_token, theirs[0], atol=2e-3)
    assert np.corrcoef(fast.maps[0].ravel(), theirs[1:].ravel())[0, 1] > 0.97
