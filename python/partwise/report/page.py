"""One HTML page about a model, with its pictures inside it."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from partwise._util.arrays import Array
from partwise._util.files import PathLike, replacing
from partwise._util.threads import map_in_order
from partwise.data.class_folders import LabelledImages
from partwise.data.dataset import Dataset
from partwise.detection.advice import TITLES
from partwise.detection.detector import Detector, as_dataset
from partwise.errors import PartwiseError, shown, warn
from partwise.images.photos import fingerprint, note_of_training_images, short_name
from partwise.images.pixels import ImageLike
from partwise.models.types import ClassModel, Family, Place
from partwise.report import figures
from partwise.report.pictures import (
    crop,
    crop_of_box,
    crop_of_case,
    data_uri,
    hog_picture,
    thumbnail,
    whole_picture,
)
from partwise.report.rendering import render
from partwise.report.review import KINDS, Case, Review, WholeImage, review

_MISTAKES = 12
_REASONS = 3
Lookup = Callable[[str, Array | None, Callable[[ImageLike], object]], str | None]


def write_report(
    path: PathLike,
    model: Any,
    data: Dataset | LabelledImages | None = None,
    *,
    training: Dataset | LabelledImages | None = None,
    title: str = "A model",
    **options: Any,
) -> None:
    """Write a page that needs no network: what `model` learned, and how it does on `data`.

    `training` lends pictures of the training examples that support each result. `options` are
    those of `detect`.
    """
    if isinstance(model, Detector):
        channels = options.pop("channels", "rgb")
        boxes = None if data is None else as_dataset(data).in_rgb(channels)
        training = training.in_rgb(channels) if isinstance(training, Dataset) else training
        page = render(
            "detector", title=title, data=data, **_detector(model, boxes, training, options)
        )
    elif not hasattr(model, "common_"):
        raise PartwiseError(f"model is {shown(model)}, but must be a fitted detector or classifier")
    else:
        page = render("classifier", title=title, data=data, **_classifier(model, data, training))
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", "replace")


def _images_of(data: Dataset | LabelledImages | None) -> list[ImageLike]:
    if isinstance(data, Dataset):
        return [sample.image for sample in data]
    return [] if data is None else list(data.images)


def _lookup(training: Dataset | LabelledImages | None) -> Lookup:
    """By name, and only if it is the very image: if it has one of the fingerprints."""
    by_name = defaultdict(list)
    for index, image in enumerate(_images_of(training)):
        by_name[short_name(image, index)].append(image)

    def find(name: str, known: Array | None, draw: Callable[[ImageLike], object]) -> str | None:
        named = {fingerprint(image): image for image in by_name[name]}
        same = [image for own, image in named.items() if known is None or own in known]
        return data_uri(draw(same[0])) if len(same) == 1 else None

    return find


def _detector(
    detector: Detector, data: Dataset | None, training: Any, options: dict[str, Any]
) -> dict[str, Any]:
    reviews, evaluation, worst = {}, detector.validation_, list[WholeImage]()
    seen = ""
    if data is not None:
        detector = detector.reading_as(data)
        evaluation, reviewed, worst = review(detector, data, **options)
        reviews = {own.model.name: own for own in reviewed}
        images = _images_of(data.in_pieces())
        if seen := note_of_training_images(images, [one.trained_on for one in detector.families_]):
            warn(seen)
    pages, find = {}, _lookup(training)
    for family in detector.families_:
        filters = [data_uri(one) for one in figures.components(detector, family.names[0])]
        for model in family.classes:
            pages[model.name] = _learned(detector, model) | {
                "components": filters,
                "family": family,
                "unlabelled": _unlabelled(model, family, find),
            }
            if model.name in reviews:
                pages[model.name] |= _results(reviews[model.name], family, find)
    return {
        "classes": [pages[name] for name in detector.classes_],
        "evaluation": evaluation,
        "causes": TITLES,
        "seen": seen,
        "worst": [(one, data_uri(whole_picture(one))) for one in worst],
    }


def _learned(detector: Detector, model: ClassModel) -> dict[str, Any]:
    kept = model.validation_ranking is not None
    return {
        "model": model,
        "score": model.validation,
        "weights": data_uri(figures.part_weights(detector, model.name)),
        "curves": figures.curves(detector, label=model.name) if kept else None,
    }


def _unlabelled(model: ClassModel, family: Family, find: Lookup) -> list[tuple[Place, str | None]]:
    def picture(place: Place) -> str | None:
        draw = partial(crop_of_box, box=np.array(place.box), reading=family.reading)
        return find(place.image, family.trained_on, draw)

    return list(zip(model.unlabelled, map_in_order(picture, model.unlabelled), strict=True))


def _results(own: Review, family: Family, find: Lookup) -> dict[str, Any]:
    ranking = own.ranking

    def card(case: Case) -> dict[str, Any]:
        why, picture, supports = case.explanation, data_uri(crop_of_case(case)), []
        for one in why.supports[:_REASONS] if why else []:
            draw = partial(crop, box=one.box, side=120, reading=family.reading)
            supports.append((one, find(one.image, family.trained_on, draw)))
        return {"case": case, "picture": picture, "why": why, "supports": supports}

    return {
        "tested": True,
        "score": ranking.score(own.threshold),
        "curves": figures.curves_of(*ranking.judged, ranking.objects, own.threshold),
        "galleries": [
            (kind, heading, own.counts[kind], list(map_in_order(card, own.cases[kind])))
            for kind, heading in KINDS.items()
        ],
    }


def _classifier(model: Any, data: Any, training: Any) -> dict[str, Any]:
    evaluation = model.validation_ if data is None else model.evaluate(data)
    content = {"model": model, "evaluation": evaluation}
    if data is None:
        return content
    wrong = np.flatnonzero(evaluation.truth != evaluation.predicted)
    chosen = wrong if len(wrong) else np.arange(len(data))[:: 1 + len(data) // _MISTAKES]
    scores = model.predict_proba(data.subset(chosen)).max(axis=1)
    order = np.argsort(-scores, kind="stable")[:_MISTAKES]
    find, known = _lookup(training), model.common_.trained_on
    small = partial(thumbnail, side=120, reading=model.reading_)

    def card(index: int, score: float, why: Any) -> dict[str, Any]:
        objects = list(why.objects.items())[:_REASONS]
        return {
            "name": short_name(data.images[index], index),
            "truth": data.labels[index],
            "score": score,
            "picture": data_uri(thumbnail(data.images[index], 320, model.reading_)),
            "why": why,
            "objects": [(name, pull, _filter_picture(model, name)) for name, pull in objects],
            "matches": [
                (one, find(one.image, None if known is None else known[[one.number]], small))
                for one in why.matches[:_REASONS]
            ],
        }

    cards = map(
        card, chosen[order], scores[order], model.explain(data.subset(chosen[order])), strict=True
    )
    seen = note_of_training_images(_images_of(data), [known])
    return content | {"mistakes": len(wrong), "cards": list(cards), "seen": seen}


def _filter_picture(model: Any, name: str) -> str | None:
    bank = model.state_.object_to_class.responses.bank
    if not bank.features.hog:
        return None
    glyphs = hog_picture(bank.filters[2 * bank.names.index(name)])
    return data_uri(thumbnail(glyphs / max(glyphs.max(), 1e-12), 120))
