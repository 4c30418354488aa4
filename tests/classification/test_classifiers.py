import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import partwise as pw
from support import shapes

TRAIN, TEST = shapes(8), shapes(5, seed=100)
SMALL = {"objects": 12}
MODELS = {
    "structure": pw.StructureKernelClassifier(),
    "pyramid-match": pw.PyramidMatchClassifier(words=64),
    "object-to-class": pw.ObjectToClassClassifier(**SMALL),
    "combined": pw.ImageClassifier(),
}


@pytest.mark.parametrize("name", MODELS)
def test_conventions_probabilities_and_files(name, tmp_path):
    model = clone(MODELS[name])
    with pytest.raises(NotFittedError):
        model.predict(TEST[0])
    assert model.fit(*TRAIN).score(*TEST) > 0.9
    assert model.validation_.accuracy > 0.8
    probabilities = model.predict_proba(TEST[0])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == model.predict(TEST[0]).tolist()
    assert model.predict([]).shape == (0,)
    model.save(tmp_path / "model")
    for copy in (pw.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (type(copy), copy.get_params()) == (type(model), model.get_params())
        np.testing.assert_array_equal(copy.predict_proba(TEST[0]), probabilities)
    pw.set_threads(1)
    clone(model).fit(*TRAIN).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("name", list(MODELS)[:3])
def test_two_unequal_classes_and_a_class_of_one(name):
    images, labels = shapes(7, names=("disc", "wedge"))
    numbers = [int(label == "wedge") for label in labels]
    model = clone(MODELS[name]).fit(images + images[::2], numbers + numbers[::2])
    assert (model.decision_function(images) > 0).tolist() == [bool(n) for n in numbers]
    odd = [np.zeros((1, 1), np.uint8), np.zeros((3, 900, 3), np.uint8)]
    assert model.fit(images + odd, [*numbers, 7, 8]).predict(images).tolist() == numbers


@pytest.mark.parametrize(
    "model",
    [
        *(pw.StructureKernelClassifier(form) for form in ("root", "dpm", "max")),
        *(pw.StructureKernelClassifier(base=base) for base in ("linear", "polynomial")),
        pw.StructureKernelClassifier("dpm", parts=0, colour=False, soft_bins=False, mirror=False),
        pw.StructureKernelClassifier(placement="kernel", part_weights="learned", scale_radius=2),
        *(pw.PyramidMatchClassifier(bins) for bins in ("uniform", "vocabulary")),
        *(
            pw.ObjectToClassClassifier(k, **SMALL)
            for k in ("object-to-class", "pooled", "linear", "naive-bayes")
        ),
        *(
            pw.ObjectToClassClassifier(variant=v, metric="manhattan", **SMALL)
            for v in ("anchors", "locality", "class-locality")
        ),
    ],
    ids=str,
)
def test_every_variant_learns_and_is_saved(model, tmp_path):
    model.fit(*TRAIN).save(tmp_path / "model")
    assert model.score(*TEST) > 0.75
    np.testing.assert_array_equal(
        pw.load(tmp_path / "model").margins(TEST[0]), model.margins(TEST[0])
    )


def test_sets_in_a_pipeline_under_grid_search(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    sets = [rng.normal(0, 1 + label, (rng.integers(30, 60), 2)) for label in labels]
    pipeline = make_pipeline(FunctionTransformer(), pw.PyramidMatchClassifier())
    search = GridSearchCV(
        pipeline, {"pyramidmatchclassifier__bins": ["uniform", "vocabulary"]}, cv=2
    )
    assert search.fit(sets, labels).best_score_ > 0.85
    search.best_estimator_[-1].save(tmp_path / "model")
    assert (
        pw.load(tmp_path / "model").predict([*sets, []])[:-1].tolist()
        == search.predict(sets).tolist()
    )


def test_grey_arrays_are_images_and_descriptors_are_sets():
    rng, labels = np.random.default_rng(0), [0, 1] * 3
    grey = [rng.integers(0, 256, (40, 50), np.uint8) for _ in labels]
    descriptors = [rng.integers(0, 256, (40 + i, 128), np.uint8) for i in range(6)]
    for inputs, described in ((grey, True), (descriptors, False)):
        model = pw.PyramidMatchClassifier(words=8).fit(inputs, labels)
        assert (model.state_.pyramid_match.descriptors is not None) == described


def test_evaluation_counts_confusions():
    model = pw.StructureKernelClassifier("root").fit(*TRAIN)
    result = model.evaluate(TEST[0], ["disc" if label == "wedge" else label for label in TEST[1]])
    assert result.per_class == {"disc": 0.5, "square": 1.0}
    assert result.confusions == [("disc", "wedge", 5)]
    assert "wedge (5)" in str(result)


def test_mistakes_are_explained():
    for model, inputs, message in [
        (pw.ImageClassifier(), (TRAIN[0], ["a"] * 24), "two classes"),
        (pw.ImageClassifier(), (TRAIN[0], ["a", "b"]), "24 images but 2 labels"),
        (pw.ImageClassifier(), ("photo.jpg", ["a"]), "a list of images"),
        (pw.StructureKernelClassifier(parts=-1), TRAIN, "parts is -1"),
        (pw.PyramidMatchClassifier(words=8, C=0), TRAIN, "C is 0"),
        (pw.ObjectToClassClassifier("cubic"), TRAIN, "kernel is 'cubic'"),
    ]:
        with pytest.raises(pw.PartwiseError, match=message):
            model.fit(*inputs)
