"""Files that released versions wrote, with what those versions computed from them."""

import json
from pathlib import Path

import numpy as np
import pytest

import partwise as pw
from support import coarse_colour, dim, discs, shapes, wedges_and_discs

FILES = sorted(Path(__file__).parent.glob("format-*/*.partwise"))


def image_for(name):
    image = (wedges_and_discs if "rotations" in name else discs)(1, seed=99)[0].image
    return dim(image) if "16-bit" in name else image


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_released_model_gives_the_results_that_it_gave(file, tmp_path):
    name, expected = file.stem, json.loads(file.with_name("results.json").read_text())
    if "dinov2" in name:
        pytest.importorskip("transformers", reason="needs the extra 'backbone'")
    # The network rounds differently on processors without bfloat16.
    tolerance = 0.15 if "dinov2" in name else 0.05
    backbone = coarse_colour if name == "structure-placed-by-kernel" else None
    pw.load(file, backbone=backbone).save(tmp_path / "again")
    for model in (pw.load(path, backbone=backbone) for path in (file, tmp_path / "again")):
        if name.startswith("detector"):
            found = model.detect(image_for(name))
            results = np.column_stack([found.boxes, found.margins])
            if f"{name} labels" in expected:
                assert found.labels.tolist() == expected[f"{name} labels"]
                assert found.angles.tolist() == expected[f"{name} angles"]
                np.testing.assert_allclose(found.scores, expected[f"{name} scores"], atol=0.01)
        else:
            results = model.margins(shapes(1, seed=99, names=("disc", "wedge"))[0])
        np.testing.assert_allclose(results, expected[name], atol=tolerance)
