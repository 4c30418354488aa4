"""Arguments of the wrong kind, OpenCV's order of channels, and scikit-learn's conventions."""

import inspect
import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone

import partwise as pw
from support import assert_same_detections, discs, shapes, texture

RNG = np.random.default_rng(0)
SETS = [RNG.normal(0, spread, (20, 2)) for spread in [1, 3] * 5]
LABELS = np.array([0, 1] * 5)
IMAGE = texture(64, 64)
WRONG = ["text", [IMAGE], object()]


def assert_one_line(call, name):
    with pytest.raises((pw.PartwiseError, TypeError)) as caught:
        call()
    message = str(caught.value)
    assert caught.type is pw.PartwiseError or "no option" in message or "keyword" in message, name
    assert "\n" not in message and len(message) < 300, name


@pytest.mark.parametrize("method", ["detect", "explain", "detect_many", "evaluate"])
def test_a_wrong_option_of_detection_is_one_line(detector, figures, method):
    subject = {"detect_many": [IMAGE], "evaluate": figures[1]}.get(method, IMAGE)
    names = [*list(inspect.signature(detector.detect).parameters)[1:], "treshold"]
    for name in names:
        for value in WRONG:
            call = getattr(detector, method)
            assert_one_line(lambda: list(call(subject, **{name: value})), name)  # noqa: B023


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (pw.Detector(), [discs(2)]),
        (pw.PyramidMatchClassifier(), [SETS, LABELS]),
        (pw.StructureKernelClassifier(), shapes(2)),
        (pw.ObjectToClassClassifier(objects=2), shapes(2)),
        (pw.kernels.StructureKernel(), [RNG.random((4, 3))]),
        (pw.kernels.PyramidMatchKernel(), [SETS]),
        (pw.ObjectToClass(), [RNG.random((10, 3)), LABELS]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_wrong_parameter_is_one_line(model, data):
    for name in model.get_params().keys() - {"verbose", "background"}:
        for value in WRONG[name == "backbone" :]:
            wrong = type(model)(**model.get_params() | {name: value})
            assert_one_line(lambda: wrong.fit(*data), name)  # noqa: B023


@pytest.mark.parametrize(
    "call",
    [
        lambda wrong: pw.resize(IMAGE, wrong),
        lambda wrong: pw.hog(IMAGE, wrong),
        lambda wrong: pw.distance_transform([[0]], (wrong, 0, 1, 0)),
        lambda wrong: pw.load(wrong),
        lambda wrong: pw.load_dataset(wrong),
        lambda wrong: pw.load_dataset(".", rename=wrong),
        lambda wrong: pw.set_threads(wrong),
        lambda wrong: pw.Detector().fit([IMAGE], wrong),
        lambda wrong: pw.Detector.combine(wrong),
        lambda wrong: pw.write_report("page.html", wrong),
        lambda wrong: discs(2).split(wrong),
        lambda wrong: discs(2).export(wrong, "out"),
    ],
)
def test_a_wrong_argument_is_one_line(call):
    for value in WRONG:
        assert_one_line(lambda: call(value), value)  # noqa: B023


def test_a_detector_learns_the_same_from_opencvs_arrays():
    data, image = discs(4), discs(1, seed=9)[0].image
    arrays = [sample.image[..., ::-1].copy() for sample in data], [sample.boxes for sample in data]
    detector = pw.Detector().fit(*arrays, "disc", channels="bgr")
    assert_same_detections(detector.detect(image), pw.Detector().fit(data).detect(image))
    with pytest.warns(pw.PartwiseWarning, match="trained on 4 of these 4"):
        detector.evaluate(*arrays, "disc", channels="bgr")


def test_a_classifier_learns_the_same_from_opencvs_arrays():
    images, labels = shapes(3)
    swapped, model = [image[..., ::-1] for image in images], pw.ObjectToClassClassifier(objects=3)
    expected = clone(model).fit(images, labels).margins(images)
    for_each_call = clone(model).fit(swapped, labels, channels="bgr")
    np.testing.assert_array_equal(for_each_call.margins(images), expected)
    np.testing.assert_array_equal(for_each_call.margins(swapped, channels="bgr"), expected)
    assert not np.array_equal(for_each_call.margins(swapped), expected)
    model.set_params(channels="bgr").fit(swapped, labels)
    np.testing.assert_array_equal(model.margins(swapped), expected)


@pytest.mark.parametrize("labels", [LABELS + 0.5, [*LABELS[1:], np.nan], [*"ababababa", None]])
def test_labels_that_are_no_classes_are_refused(labels):
    for model, inputs in ((pw.PyramidMatchClassifier(), SETS), (pw.ObjectToClass(), SETS)):
        with pytest.raises(pw.PartwiseError, match="Unknown label type"):
            model.fit(inputs, labels)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_a_column_of_labels_and_a_generator_as_the_seed(tmp_path):
    first, second = (
        pw.PyramidMatchClassifier(random_state=np.random.RandomState(3)).fit(SETS, labels)
        for labels in (LABELS, LABELS[:, None].astype(float))
    )
    np.testing.assert_array_equal(first.margins(SETS), second.margins(SETS))
    pw.Detector(random_state=np.random.RandomState(3)).fit(discs(3)).save(tmp_path / "model")
    assert pw.load(tmp_path / "model").classes_ == ["disc"]
    assert pw.ObjectToClass().fit(RNG.random((10, 4)), LABELS).n_features_in_ == 4


def test_the_default_number_of_threads_ignores_a_passing_limit():
    code = (
        "from partwise import _core; import threadpoolctl\n"
        "with threadpoolctl.threadpool_limits({}): _core.thread_count()\n"
        "print(_core.thread_count())"
    )
    plain = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    limited, free = (
        subprocess.check_output([sys.executable, "-c", code.format(limit)], env=plain)
        for limit in (1, None)
    )
    assert limited == free


def test_one_colour_image_is_no_list_of_its_rows(detector):
    images, labels = shapes(3)
    classifier = pw.PyramidMatchClassifier(words=16).fit(images, labels)
    for call in (classifier.predict, classifier.explain, detector.detect_many):
        with pytest.raises(pw.PartwiseError, match="list of images, even for one"):
            call(images[0])
    sets = np.random.default_rng(0).random((6, 20, 3))
    assert len(pw.PyramidMatchClassifier().fit(sets, [0, 1] * 3).predict(sets)) == 6
