"""What a model learned and how it does, as Matplotlib figures. They need no display.

`label` names a class, and may be left out for a detector of one. `options` are those of `detect`.
"""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from partwise._util.arrays import Array
from partwise.classification.evaluation import ClassifierEvaluation
from partwise.data.dataset import Dataset, require_classes
from partwise.detection.detector import Detector
from partwise.detection.explanation import Explanation
from partwise.errors import PartwiseError, listing, require_choice
from partwise.models.types import ClassModel, Component, StarModel
from partwise.parts.contributions import squared_weights
from partwise.report.pictures import crop_of_case, hog_picture
from partwise.report.review import KINDS, Review, review

__all__ = ["components", "confusion_matrix", "curves", "examples", "margin", "part_weights"]
_BLUE, _RED = "#2b6cb0", "#c53030"


def components(detector: Detector, label: str | None = None) -> list[Figure]:
    """For each component but the mirror images: its root, parts and deformation costs."""
    star = detector.family_of(_class_of(detector, label).name).star
    return [_component(star, one) for one in star.components if not one.mirrored]


def part_weights(detector: Detector, label: str | None = None) -> Figure:
    """Each term's share of the machine's squared weights, and so of what it decides by."""
    name = _class_of(detector, label).name
    family = detector.family_of(name)
    if kernel := family.kernel:
        norms = squared_weights(kernel, family.names.index(name))
    else:
        own = family.star.components
        norms = {"root": sum(float((c.root**2).sum()) for c in own)}
        for number, part in (pair for c in own for pair in enumerate(c.parts, 1)):
            norms[f"part {number}"] = norms.get(f"part {number}", 0) + float(
                (part.weights**2).sum()
            )
    total = sum(norms.values()) or 1
    return _bars(
        {name: 100 * norm / total for name, norm in norms.items()}, "share of the weights, %"
    )


def curves(
    detector: Detector, data: Dataset | None = None, label: str | None = None, **options: Any
) -> Figure:
    """Precision against recall, and calibration: on `data`, or else out of fold."""
    model = _class_of(detector, label)
    if data is not None:
        own = _review_of(detector, data, model, options)
        return curves_of(*own.ranking.judged, own.ranking.objects, own.threshold)
    if model.validation_ranking is None or model.validation is None:
        raise PartwiseError(
            f"the model of {model.name} keeps no results of its own; give a data set"
        )
    scores, hits = model.validation_ranking.T
    return curves_of(scores, hits, model.validation.objects, model.threshold)


def examples(
    detector: Detector, data: Dataset, kind: str = "hits", label: str | None = None, **options: Any
) -> Figure:
    """Crops of the best "hits", the worst "false alarms", the "misses" or the "unlabelled"."""
    require_choice("kind", kind, KINDS)
    cases = _review_of(detector, data, _class_of(detector, label), options).cases[kind]
    figure = _figure(9, 0.4 + 2.5 * -(-len(cases) // 4))
    figure.suptitle(KINDS[kind] + ("" if cases else ": none"))
    for number, case in enumerate(cases, 1):
        axes = figure.add_subplot(-(-len(cases) // 4), 4, number)
        axes.imshow(crop_of_case(case))
        axes.set_title(f"{case.score:.2f}  {case.name[:22]}", fontsize=9, parse_math=False)
        axes.set_axis_off()
    return figure


def margin(explanation: Explanation) -> Figure:
    """One detection's margin, term by term."""
    return _bars(explanation.terms, f"share of the margin, {explanation.margin:.2f}")


def confusion_matrix(evaluation: ClassifierEvaluation) -> Figure:
    """How often each class was taken for each, from a classifier's `evaluate` or `validation_`."""
    labels, counts = evaluation.matrix()
    side = min(3 + 0.25 * len(labels), 16)
    figure = _figure(side, side)
    axes = figure.add_subplot(xlabel="predicted", ylabel="true")
    axes.imshow(counts, cmap="Blues")
    style: dict[str, Any] = {"fontsize": 8, "parse_math": False}
    axes.set_xticks(range(len(labels)), map(str, labels), rotation=90, **style)
    axes.set_yticks(range(len(labels)), map(str, labels), **style)
    for y, x in np.argwhere(counts):
        colour = "white" if counts[y, x] > counts.max() / 2 else "black"
        axes.text(x, y, counts[y, x], ha="center", va="center", color=colour, fontsize=7)
    return figure


def curves_of(scores: Array, hits: Array, objects: int, threshold: float) -> Figure:
    figure = _figure(6.4, 3.1)
    left, right = figure.subplots(1, 2, subplot_kw={"xlim": (0, 1.02), "ylim": (0, 1.02)})
    found, accepted = np.cumsum(hits), int((scores >= threshold).sum())
    recall, precision = found / max(objects, 1), found / np.arange(1, len(found) + 1)
    left.plot(recall, precision, color=_BLUE)
    last = slice(max(accepted - 1, 0), accepted)
    left.plot(recall[last], precision[last], "o", color=_RED, label=f"threshold {threshold:.2f}")
    left.set(xlabel="recall", ylabel="precision")
    left.legend(loc="lower left", frameon=False)
    bins = np.minimum(scores * 5, 4).astype(int)
    used = [bins == number for number in np.unique(bins)]
    right.plot([0, 1], [0, 1], ":", color="grey")
    right.plot([scores[b].mean() for b in used], [hits[b].mean() for b in used], "o-", color=_BLUE)
    right.set(xlabel="score", ylabel="share that is right")
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


class _NotebookFigure(Figure):
    """Without pyplot, a notebook would show only a figure's size."""

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png")
        return content.getvalue()


def _figure(width: float, height: float) -> Figure:
    return _NotebookFigure((width, height), layout="constrained")


def _class_of(detector: Detector, label: str | None) -> ClassModel:
    if label is None and len(detector.models_) > 1:
        raise PartwiseError(f"the detector finds {listing(detector.classes_)}; choose one as label")
    require_classes("the detector", [] if label is None else [label], detector.classes_)
    return detector.models_[0 if label is None else detector.classes_.index(label)]


def _review_of(detector: Detector, data: Dataset, model: ClassModel, options: Any) -> Review:
    reviews = {own.model.name: own for own in review(detector, data, **options).classes}
    require_classes(data.source, [model.name], reviews)
    return reviews[model.name]


def _bars(values: dict[str, float], caption: str) -> Figure:
    figure = _figure(4.2, 0.7 + 0.22 * max(len(values), 6))
    axes = figure.add_subplot(xlabel=caption)
    colours = [_BLUE if value >= 0 else _RED for value in values.values()]
    axes.barh(list(values), list(values.values()), color=colours)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _component(star: StarModel, component: Component) -> Figure:
    rows, columns = component.root.shape[:2]
    titles = ["root", "parts", "cost of moving"][: 3 if component.parts else 1]
    titles += ["backbone"] * bool(star.features.hog and star.features.backbone_channels)
    width = 2.8 * min(1, max(columns / rows, 0.5))
    figure = _figure(width * len(titles), width * rows / columns + 0.35)
    panels = dict(zip(titles, figure.subplots(1, len(titles), squeeze=False)[0], strict=True))
    whole = (0, columns, rows, 0)
    panels["root"].imshow(_filter_picture(star, component.root), cmap="gray", extent=whole)
    if component.parts:
        _parts(star, component, panels["parts"], panels["cost of moving"])
    if "backbone" in panels:
        panels["backbone"].imshow(_strength(star, component.root), cmap="magma", extent=whole)
    for title, axes in panels.items():
        axes.set(
            title=title, xlim=whole[:2], ylim=whole[2:], xticks=[], yticks=[], facecolor="black"
        )
    return figure


def _strength(star: StarModel, weights: Array) -> Array:
    """Of each cell's weights on the backbone."""
    return np.linalg.norm(weights[..., star.features.hog_channels :], axis=2)


def _filter_picture(star: StarModel, weights: Array) -> Array:
    return hog_picture(weights) if star.features.hog else _strength(star, weights)


def _parts(star: StarModel, component: Component, filters: Axes, costs: Axes) -> None:
    glyphs = [_filter_picture(star, part.weights) for part in component.parts]
    # A displacement is the anchor less the placement.
    dy, dx = np.mgrid[1:-1:25j, 1:-1:25j] * min(star.max_shift or 8, 8)
    prices = [
        ax * dx**2 + bx * dx + ay * dy**2 + by * dy
        for ax, bx, ay, by in (part.deformation for part in component.parts)
    ]
    for number, (part, glyph, price) in enumerate(
        zip(component.parts, glyphs, prices, strict=True), 1
    ):
        x, y, width, height = (
            np.array([*part.anchor, *part.weights.shape[1::-1]]) / 2**part.octaves_down
        )
        place: dict[str, Any] = {
            "extent": (x, x + width, y + height, y),
            "zorder": number,
            "vmin": 0,
        }
        filters.imshow(glyph, cmap="gray", vmax=0.75 * max(map(np.max, glyphs)), **place)
        costs.imshow(price, cmap="cividis", vmax=np.max(prices), **place)
        for axes in (filters, costs):
            axes.add_patch(
                Rectangle((x, y), width, height, fill=False, ec="#00c8ff", zorder=number)
            )
            axes.text(x + 0.08, y + 0.08, str(number), color="#00c8ff", va="top", size=9, zorder=99)
