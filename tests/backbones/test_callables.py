"""What every backbone does, shown with one that needs no library."""

import copy
import pickle
import sys

import numpy as np
import pytest

import partwise as pw
from partwise.backbones import backbone as backbones
from support import assert_same_detections, coarse_colour, discs, shapes, wedges_and_discs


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
        calls.append(pixels.tobytes())
        return speckle(pixels)

    detector = pw.Detector(backbone=counting, memory_mb=0).fit(hidden_squares(12, 0))
    # Only the probe and the choice of channels repeat a pass, even with no memory for features.
    assert len(calls) - len(set(calls)) <= 13 < len(calls) / 5
    detector.backbone = speckle
    return detector


def test_a_backbone_finds_what_hog_cannot_see(seeing, instruction_set):
    test = hidden_squares(8, 1)
    assert seeing.evaluate(test).ap50 > 0.9
    fast, exact = (seeing.detect(test[0].image, exhaustive=own)[0] for own in (False, True))
    np.testing.assert_allclose(fast.boxes, exact.boxes, atol=2)  # More windows vote in the second.


def test_hog_alone_cannot():
    assert pw.Detector().fit(hidden_squares(12, 0)).evaluate(hidden_squares(8, 1)).ap50 < 0.5


def test_hog_is_dropped_only_where_it_adds_nothing(seeing):
    assert not seeing.families_[0].star.features.hog
    noise = lambda pixels: coarse_colour(pixels) % 1  # noqa: E731
    assert pw.Detector(backbone=noise).fit(discs(6)).families_[0].star.features.hog


def test_objects_in_a_huge_image_are_found_tile_by_tile(seeing):
    data, sizes = hidden_squares(144, 4), []
    mosaic = np.vstack([np.hstack([s.image for s in data.samples[row::12]]) for row in range(12)])
    boxes = [s.boxes + 128 * np.tile(divmod(i, 12), 2) for i, s in enumerate(data)]

    def watching(pixels):
        sizes.append(len(pixels))
        return speckle(pixels)

    assert copy.copy(seeing).prepare(watching).evaluate([mosaic], [np.vstack(boxes)]).ap50 > 0.9
    assert max(sizes) < 1000


def test_rotations():
    train, test = wedges_and_discs(6), wedges_and_discs(4, 9)
    detector = pw.Detector(["wedge"], rotations=4, backbone=coarse_colour).fit(train)
    assert detector.evaluate(test).ap50 > 0.9
    assert len({angle for s in test for angle in detector.detect(s.image).angles}) > 1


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
    assert calls == [128, 256, 256]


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
        ({"backbone": "mobilenet"}, r'pip install "partwise\[onnx\]"'),
        ({"backbone": "own.ONNX"}, r'pip install "partwise\[onnx\]"'),
        ({"backbone": "some/model"}, r'pip install "partwise\[backbone\]"'),
    ],
)
def test_mistakes_are_explained(options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "partwise.backbones.hub", None)
    monkeypatch.setitem(sys.modules, "partwise.backbones.runtime", None)
    backbones._published.cache_clear()
    with pytest.raises(pw.PartwiseError, match=message):
        pw.Detector(**options).fit(hidden_squares(5, 0))
