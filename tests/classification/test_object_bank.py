import shutil

import numpy as np
import pytest

import partwise as pw
import twins
from partwise import _core
from partwise.models.types import FeatureSpec, StarModel
from support import detector_of, random_star, shapes, texture

SPEC = FeatureSpec(8, 2)


@pytest.mark.parametrize("size", [(150, 330), (30, 30)])
def test_pooling_equals_its_twin(instruction_set, size):
    rng, pixels = np.random.default_rng(0), texture(*size)
    filters = [rng.normal(0, 0.1, (*shape, 32)).astype(np.float32) for shape in [(3, 4), (7, 2)]]
    pooled = _core.FilterBank(SPEC, filters).pool(pixels, [0, 1]).reshape(2, 2, 21)
    for index in (0, 1):
        level = twins.Level(pixels, StarModel(SPEC, (), 0, (4, 4)), index, quantised=True)
        rows, columns = (side - 10 for side in level.cells.shape[:2])
        for weights, found in zip(filters, pooled[:, index], strict=True):
            top, left = (1 - side // 2 for side in weights.shape[:2])
            scores = np.array(
                [
                    [level.response(weights, left + x, top + y) for x in range(columns)]
                    for y in range(rows)
                ]
            )
            expected = [
                scores[y * rows // n :][
                    : max((y + 1) * rows // n - y * rows // n, 1), x * columns // n :
                ][:, : max((x + 1) * columns // n - x * columns // n, 1)].max()
                for n in (1, 2, 4)
                for y in range(n)
                for x in range(n)
            ]
            np.testing.assert_allclose(found, expected, atol=2e-3)


def test_dense_descriptors_equal_their_twin(instruction_set):
    filters = np.random.default_rng(0).normal(0, 0.1, (19, 3, 3, 32)).astype(np.float32)
    pixels = texture(64, 80)
    points = _core.FilterBank(SPEC, list(filters)).describe(pixels, [0, 9])
    level = twins.Level(pixels, StarModel(SPEC, (), 0, (1, 1)), 0, quantised=True)
    expected = [
        [*(level.response(f, x, y) for f in filters), (x + 1.5) / 10, (y + 1.5) / 8]
        for y in range(1, 5)
        for x in range(1, 7)
    ]
    np.testing.assert_allclose(points, expected, atol=2e-3)


def test_the_original_format_zipped_or_not(tmp_path):
    weights = np.random.default_rng(0).normal(size=(2, 2, 3, 4, 31)).round(3)
    (tmp_path / "bank/models").mkdir(parents=True)
    (tmp_path / "bank/objectlist.txt").write_text("Object Names:\r\n12-clock\r\n7-sea lion\r\n")
    for number, pair in zip((12, 7), weights, strict=True):
        entries = [
            f"  w[3, 4, 31] = [{', '.join(map(str, w.ravel('F')))}],\n  w[1, 1] = [0]\n"
            for w in pair
        ]
        (tmp_path / f"bank/models/{number}_hard.text").write_text("".join(entries))
    for source in (
        tmp_path / "bank",
        shutil.make_archive(tmp_path / "bank", "zip", tmp_path, "bank"),
    ):
        bank = pw.ObjectBank(source).fit([])
        assert bank.objects_ == ["clock", "sea lion"]
        np.testing.assert_allclose(
            np.array(bank.bank_.filters)[..., :31], weights.reshape(4, 3, 4, 31), atol=1e-6
        )
    (tmp_path / "bank/models/7_hard.text").unlink()
    with pytest.raises(pw.PartwiseError, match=r"7_hard\.text is missing"):
        pw.ObjectBank(tmp_path / "bank").fit([])


def test_the_published_bank(shared):
    bank = pw.ObjectBank(shared / "models/object-bank.zip").fit([])
    assert bank.transform([texture(60, 90)]).shape == (1, 177, 252)


def test_detectors_as_filters_and_the_reasons_for_a_class(model_file, figures):
    sources = [model_file, detector_of(random_star())]
    scenes = [sample.image for sample in figures[0]][:10]
    model = pw.ObjectToClassClassifier(filters=sources).fit(
        scenes + shapes(4)[0], ["figures"] * 10 + ["shapes"] * 12
    )
    image = figures[1][0].image
    reasons = model.reasons(image)
    assert {"figure 1", "thing 1", "thing 2"} <= set(reasons)
    assert list(reasons.values()) == sorted(reasons.values(), reverse=True)
    shares = model.margins([image])[0] - model.state_.intercepts
    assert sum(reasons.values()) == pytest.approx(shares[0] - shares.mean(), abs=1e-3)
    assert sum(model.reasons(image, "shapes").values()) == pytest.approx(
        -sum(reasons.values()), abs=1e-3
    )
