import io
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.figure import Figure

import partwise as pw
from partwise.report.review import review
from support import (
    assert_same_detections,
    detector_of,
    discs,
    random_star,
    shapes,
    texture,
    write_coco,
)
from twins import overlaps

HOSTILE = '<script>alert("$\\frac{")</script>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_margin_is_the_sum_of_its_terms(detector, figures, instruction_set):
    image = figures[1][0].image
    for model in (detector, detector_of(random_star(scale_radius=1))):
        found, explanations = model.detect(image, threshold=0), model.explain(image, threshold=0)
        assert_same_detections(pw.Detections.join([one.detection for one in explanations]), found)
        sums = [sum(one.terms.values()) for one in explanations[:40]]
        np.testing.assert_allclose(sums, found.margins[:40], atol=1e-4)
        assert {"root", "part 1", "part 2", "layout", "bias"} <= explanations[0].terms.keys()


def test_the_supports_are_training_objects(detector, figures):
    supports = detector.explain(figures[1][0].image)[0].supports
    assert len(supports) == 5 and supports[0].share > supports[-1].share > 0
    for support in supports:
        sample = figures[0][int(support.image.removeprefix("image "))]
        assert overlaps(support.box[None].clip(0, [400, 300] * 2), sample.boxes).max() > 0.6


def flawed(data):
    """With one label left out, and one put where nothing is."""
    first = pw.Dataset.of([data[0].image], [[]])[0]
    empty = pw.Dataset.of([texture(300, 400)], [[[50, 50, 120, 200]]], "figure")[0]
    return pw.Dataset([first, empty, *data.samples[1:]])


def test_the_review_finds_omissions_and_misses(detector, figures):
    evaluation, (own,), worst = review(detector, flawed(figures[1]))
    assert {"image 0", "image 1"} <= {image.name for image in worst}
    assert evaluation.losses["unlabelled"] > 0.03
    assert {case.name for case in own.cases["unlabelled"]} == {"image 0"}
    assert own.cases["misses"][0].name == "image 1"
    assert own.counts["hits"] + own.counts["misses"] == own.ranking.objects


def test_the_page_of_a_detector(cli, detector, figures, tmp_path):
    classes = (replace(detector.models_[0], name=HOSTILE),)
    renamed = replace(detector.families_[0], classes=classes, trained_on=None)
    pw.Detector.of([renamed]).save(tmp_path / "model")
    data = flawed(figures[1])
    write_coco(
        pw.Dataset.of([s.image for s in data], [s.boxes for s in data], HOSTILE),
        tmp_path,
        "<b>test",
    )
    cli("explain", "model", ".", "-o", "page.html")
    page = Page((tmp_path / "page.html").read_text())
    assert "script" not in page.tags and HOSTILE in page.text and "<b>test-0.png" in page.text
    assert len(page.links) > 12 and all(
        link.startswith(("data:image/", "#")) for link in page.links
    )
    assert "is kept" in cli("explain", "model", "-o", "model", status=2).stderr


def test_the_page_shows_training_objects_that_lack_a_label(tmp_path):
    whole = discs(12, size=640, radii=(60, 90))  # So large that training shrinks them.
    boxes = [one.boxes[1:] if number in (3, 8) else one.boxes for number, one in enumerate(whole)]
    data = pw.Dataset.of([one.image for one in whole], boxes, "disc")
    pw.Detector().fit(data).save(tmp_path / "model")
    model = pw.load(tmp_path / "model")
    places = model.models_[0].unlabelled
    assert places and {place.image for place in places} <= {"image 3", "image 8"}
    for place in places:
        assert overlaps(np.array([place.box]), whole[int(place.image[6:])].boxes[:1]) > 0.6
    pw.write_report(tmp_path / "page.html", model, training=data)
    shown = (tmp_path / "page.html").read_text("utf-8").partition("probably lack a label</h3>")[2]
    assert shown.count("<img") == len(places) and places[0].image in shown


def test_the_page_without_data(detector, tmp_path):
    for model, pictures in ((detector, 3), (detector_of(random_star()), 3)):
        pw.write_report(tmp_path / "page.html", model)
        assert len(Page((tmp_path / "page.html").read_text()).links) >= pictures


@pytest.mark.parametrize("method", ["Image", "StructureKernel"])
def test_the_page_of_a_classifier(method, tmp_path):
    images, labels = shapes(6)
    data = pw.LabelledImages(images, np.array([name.replace("disc", HOSTILE) for name in labels]))
    train, test = data.split(0.3)
    model = getattr(pw, f"{method}Classifier")().fit(train)
    for verdict, label in zip(model.explain(test), model.predict(test), strict=True):
        assert verdict.label == label
        assert sum(verdict.terms.values()) == pytest.approx(verdict.margin, abs=1e-3)
    swapped = replace(test, labels=np.roll(test.labels, 1))
    pw.write_report(tmp_path / "page.html", model, swapped, training=train)
    page = Page((tmp_path / "page.html").read_text())
    assert "script" not in page.tags and f"{HOSTILE} taken for" in page.text
    assert (
        ("Best matches" in page.text) == ("Objects that pull" in page.text) == (method == "Image")
    )
    pw.figures.confusion_matrix(model.evaluate(swapped)).savefig(io.BytesIO())
    assert HOSTILE in Page(data._repr_html_()).text


def test_figures(detector, figures):
    test = figures[1]
    drawn = [
        *pw.figures.components(detector),
        pw.figures.part_weights(detector),
        pw.figures.curves(detector),
        pw.figures.curves(detector, test),
        pw.figures.examples(detector, test, "hits"),
        pw.figures.margin(detector.explain(test[0].image)[0]),
    ]
    assert all(isinstance(one, Figure) and one._repr_png_().startswith(b"\x89PNG") for one in drawn)
    shares = [bar.get_width() for bar in drawn[-5].axes[0].patches]
    assert sum(shares) == pytest.approx(100) and min(shares) > -1e-3


def test_a_filter_that_likes_upright_edges_is_drawn_with_upright_strokes():
    from partwise.report.pictures import hog_picture

    stripes = np.indices((40, 40))[1] % 8 / 8
    picture = hog_picture(pw.hog(stripes)[:1, :1])
    assert picture[:, 12].sum() > 3 * picture[12].sum()


def test_notebook_displays(detector, figures):
    test = figures[1]
    found = detector.detect(test[0].image)
    assert re.search(r"figure\s*" + f"{found.scores[0]:.3f}", Page(found._repr_html_()).text)
    assert len(Page(test._repr_html_()).links) == 6
    assert Page(detector._repr_html_()).links and pw.Detector()._repr_html_() is None
