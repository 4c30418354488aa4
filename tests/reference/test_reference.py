"""HOG and the imported models, against stored results on a drawn picture."""

from pathlib import Path

import numpy as np
import pytest

import partwise as pw

HERE = Path(__file__).parent
EXPECTED = dict(np.load(HERE / "expected.npz"))


def test_hog(instruction_set):
    np.testing.assert_allclose(pw.hog(HERE / "picture.png"), EXPECTED["hog"], atol=1e-5)


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize(("file", "shift"), [("opencv.xml", 0), ("voc-release5.mat", 8)])
def test_an_imported_model_finds_the_objects_first(instruction_set, file, shift, exhaustive):
    """The second file asks for its windows to be reported one cell higher."""
    found = pw.load(HERE / file).detect(
        HERE / "picture.png", exhaustive=exhaustive, regress_boxes=False
    )[:3]
    best = np.argsort(-EXPECTED["margins"])
    np.testing.assert_allclose(found.boxes + [0, shift] * 2, EXPECTED["boxes"][best])
    tolerance = 1e-4 if exhaustive else 0.02
    np.testing.assert_allclose(found.margins, EXPECTED["margins"][best], atol=tolerance)
