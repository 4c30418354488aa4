"""Files that released versions wrote, with what those versions computed from them."""

import json
from pathlib import Path

import numpy as np
import pytest

import partwise as pw
from support import discs, shapes

FILES = sorted(Path(__file__).parent.glob("format-*/*.partwise"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_released_model_gives_the_results_that_it_gave(file, tmp_path):
    pw.load(file).save(tmp_path / "again")
    for model in (pw.load(file), pw.load(tmp_path / "again")):
        if file.stem == "detector":
            found = model.detect(discs(1, seed=99)[0].image)
            results = np.column_stack([found.boxes, found.margins])
        else:
            results = model.margins(shapes(1, seed=99, names=("disc", "wedge"))[0])
        expected = json.loads(file.with_name("results.json").read_text())[file.stem]
        np.testing.assert_allclose(results, expected, atol=0.05)
