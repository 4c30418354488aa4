"""The detector that users hold."""

import copy
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from partwise._util.clusters import distribute, is_distributing, portable
from partwise._util.files import PathLike
from partwise._util.notebook import ShownInNotebooks
from partwise._util.progress import showing_progress, track
from partwise._util.seeds import RandomState, seed_of
from partwise._util.threads import PicklesWithoutCaches, batched, map_in_order
from partwise.data.class_folders import LabelledImages
from partwise.data.dataset import Dataset, require_classes
from partwise.detection.advice import advice
from partwise.detection.detections import Detections
from partwise.detection.engine import Engine, Result
from partwise.detection.evaluation import Evaluation, Ranking
from partwise.detection.explanation import Explanation
from partwise.detection.operating_points import OperatingPoint, at_recall, thresholds_of
from partwise.detection.options import DetectOptions
from partwise.detection.scoring import Scorer
from partwise.detection.windows import search_in_windows
from partwise.errors import PartwiseError, as_list, listing, require_number
from partwise.images.decoding import as_huge
from partwise.images.photos import warn_of_training_images
from partwise.images.pixels import ImageLike, require_several
from partwise.models.archive import write_archive
from partwise.models.types import ClassModel, Family

if TYPE_CHECKING:
    from partwise.detection.training.train import Trainer

_IMAGES_IN_A_TASK = 16


@dataclass(frozen=True)
class SavedDetector:
    KIND: ClassVar[str] = "detector"
    families: tuple[Family, ...]
    parameters: dict[str, Any]
    order: tuple[str, ...] = ()
    """Of `classes_`, if it is not the families' own."""


@dataclass(eq=False, repr=False)
class Detector(PicklesWithoutCaches, ShownInNotebooks):
    """Finds objects with deformable parts and the structure kernel.

    Parameters
    ----------
    classes : the classes to learn; by default, all in the data.
    mirror : whether an object's mirror image is the same kind of object. By default,
        validation decides.
    rotations : search at this many angles, for objects that may lie any way round. By default one
        angle is searched, and validation decides whether to learn from quarter turns; 1 forbids it.
    min_size : sqrt(width * height) of the smallest object to search for, in pixels. By default it
        lies below 99% of the training boxes.
    stretch : the training images were all stretched to one square; stretch new images alike.
    backbone : "mobilenet", "dinov2", an .onnx file, a Hugging Face name or folder, or a callable
        from an image to a feature map.
    memory_mb : megabytes that training may use. Features that do not fit are computed again.
    random_state : decides everything random.
    warm_start : keep what `fit` has computed, so that the next `fit`, on the same images with some
        added or corrected, searches only those. It holds on to the images until then.
    verbose : whether to show progress bars.

    Attributes
    ----------
    classes_ : the names of the classes.
    models_ : each class's calibration, threshold and validation.
    families_ : the filters and kernel machines, each of which serves classes that look alike.

    >>> from partwise.demo import draw_dataset
    >>> train, test = draw_dataset(24).split(0.25)
    >>> Detector().fit(train).evaluate(test).ap50 > 0.5
    True
    """

    classes: Sequence[str] | None = None
    _: KW_ONLY
    mirror: bool | None = None
    rotations: int | None = None
    min_size: float | None = None
    stretch: bool = False
    backbone: Any = None
    memory_mb: int = 800
    random_state: RandomState = 0
    warm_start: bool = False
    verbose: bool = False
    families_: tuple[Family, ...] = field(init=False)
    classes_: list[str] = field(init=False)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def fit(
        self,
        data: Dataset | LabelledImages | Iterable[ImageLike],
        boxes: Iterable[ArrayLike] | None = None,
        labels: Iterable[Any] | None = None,
        *,
        channels: str = "rgb",
    ) -> Self:
        """Learn from a data set, or from images with their boxes and labels.

        channels : "bgr" for arrays from OpenCV.
        """
        from partwise.detection.training.options import TrainingOptions

        options = TrainingOptions(
            mirror=self.mirror,
            rotations=self.rotations,
            min_size=self.min_size,
            stretch=self.stretch,
            backbone=self.backbone,
            memory_mb=self.memory_mb,
            seed=seed_of(self.random_state),
            warm_start=self.warm_start,
        )
        dataset = as_dataset(data, boxes, labels).in_rgb(channels)
        with showing_progress(self.verbose):
            return self._use(*self._trainer.train(dataset, self.classes, options))

    @classmethod
    def combine(cls, detectors: Iterable[Detector]) -> Self:
        """One detector for the classes of all. Those with equal features share one pyramid."""
        detectors = as_list("detectors", detectors)
        if not all(isinstance(one, Detector) for one in detectors):
            raise PartwiseError("only detectors can be combined; pw.load opens their files")
        families = [family for one in detectors for family in one._fitted_families()]
        names = [name for one in detectors for name in one.classes_]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise PartwiseError(f"several of the models find {listing(repeated)}; give only one")
        backbone = next((one.backbone for one in detectors if callable(one.backbone)), None)
        return cls.of(families, names, backbone=backbone)

    @classmethod
    def of(cls, families: Iterable[Family], order: Sequence[str] = (), **parameters: Any) -> Self:
        return cls(**parameters)._use(families, order)

    def prepare(self, backbone: Any = None, **plane: Any) -> Self:
        """Get a loaded model ready, with another source for its backbone, or another plane."""
        self.backbone = self.backbone if backbone is None else backbone
        if plane:
            families = (replace(f, reading=replace(f.reading, **plane)) for f in self.families_)
            self._use(families, self.classes_)
        for embedding in filter(None, (family.embedding for family in self.families_)):
            self._engine.networks.get(embedding.identity, self.backbone)
        return self

    def save(self, path: PathLike) -> None:
        """Write a .partwise file. An existing file is replaced only by a complete new one."""
        families, classes = self._fitted_families(), None if self.classes is None else self.classes_
        sources = {one.embedding and one.embedding.identity.source for one in families}
        backbone = sources.pop() if len(sources) == 1 else None
        seed = self.random_state if isinstance(self.random_state, int | np.integer) else None
        plain = {"classes": classes, "backbone": backbone, "random_state": seed}
        saved = SavedDetector(families, self.get_params() | plain, tuple(self.classes_))
        write_archive(path, saved.KIND, saved)

    @property
    def models_(self) -> tuple[ClassModel, ...]:
        by_name = {one.name: one for family in self.families_ for one in family.classes}
        return tuple(by_name[name] for name in self.classes_)

    def family_of(self, label: str) -> Family:
        """The filters and the kernel machine that find this class."""
        require_classes("the detector", [label], self.classes_)
        return next(family for family in self.families_ if label in family.names)

    @property
    def validation_(self) -> Evaluation | None:
        """Scores out of fold on the training images, or None for an imported model."""
        scores = {model.name: model.validation for model in self.models_ if model.validation}
        if not any(one.kernel for one in self.families_):
            return None
        return Evaluation(scores, advice=advice(Evaluation(scores), self.families_))

    def detect(
        self,
        image: ImageLike,
        *,
        threshold: float | Mapping[str, float] | None = None,
        recall: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        overlap: float | None = None,
        exhaustive: bool = False,
        regress_boxes: bool = True,
        channels: str = "rgb",
    ) -> Detections:
        """Find objects in one image, with all threads.

        threshold : the least score, in 0..1; by default each class's own. A dictionary gives
            it for some of the classes.
        recall : take the thresholds that found this fraction of each class's objects out of fold.
        min_size, max_size : the range of sqrt(width * height) to search, in pixels.
        overlap : of two boxes with a greater intersection over union, only the better is kept.
            A trained model has already dropped the windows that overlap by more than 0.65.
        exhaustive : the linear stage scores every window with every part, in floating point.
        regress_boxes : False leaves out the edge head, and an imported model's box regression.
        channels : "bgr" for an array from OpenCV.
        """
        options = DetectOptions(
            threshold, min_size, max_size, overlap, exhaustive, regress_boxes, recall
        )
        return self._find(image, channels, options)[0]

    def operating_points(self, recall: float) -> dict[str, OperatingPoint]:
        """Each class's threshold for `recall`, with the precision and recall to expect."""
        require_number("recall", recall, 0, 1)
        self._fitted_families()
        return {model.name: at_recall(model, recall) for model in self.models_}

    def explain(self, image: ImageLike, **options: Any) -> list[Explanation]:
        """For each of `detect`'s detections, its margin term by term and its closest examples."""
        return self.detect_and_explain(image, **options)[1]

    def detect_and_explain(
        self, image: ImageLike, *, channels: str = "rgb", **options: Any
    ) -> tuple[Detections, list[Explanation]]:
        found, evidence = self._find(image, channels, DetectOptions.of(options), True)
        pairs = zip(found, evidence, strict=True)
        return found, [Explanation(one, self.family_of(one.labels[0]), own) for one, own in pairs]

    def detect_many(self, images: Iterable[ImageLike], **options: Any) -> Iterator[Detections]:
        """`detect` for each image in order, with one image on each thread."""
        require_several(images)
        DetectOptions.of(options)  # A mistake shows now, and not at the first result.
        # A camera loop may fill the same array again while a thread still reads it.
        streamed = not isinstance(images, Sequence | np.ndarray)
        frames = (i.copy() if streamed and isinstance(i, np.ndarray) else i for i in images)
        if is_distributing():
            batches = batched(map(portable, frames), _IMAGES_IN_A_TASK)
            return chain.from_iterable(distribute(_detect_batch, (self, options), batches))
        return map_in_order(lambda image: self.detect(image, **options), frames)

    def evaluate(
        self,
        data: Dataset | LabelledImages | Iterable[ImageLike],
        boxes: Iterable[ArrayLike] | None = None,
        labels: Iterable[Any] | None = None,
        **options: Any,
    ) -> Evaluation:
        """Each class's AP, its precision and recall at the threshold, and why AP is lost.

        `options` are those of `detect`.
        """
        chosen = DetectOptions.of(options)
        dataset = as_dataset(data, boxes, labels).in_rgb(options.pop("channels", "rgb")).in_pieces()
        scorer = Scorer(dataset, self._fitted_families(), self.classes_)
        thresholds = thresholds_of(self.models_, chosen)
        result = scorer.evaluation(self._find_all(dataset, options), thresholds, chosen.min_size)
        images = [sample.image for sample in dataset]
        warn_of_training_images(images, [family.trained_on for family in self.families_])
        return result

    def rankings(self, data: Dataset, **options: Any) -> list[tuple[ClassModel, Ranking]]:
        """Every detection of each class that `data` holds, and whether it is right."""
        scorer = Scorer(data := data.in_pieces(), self._fitted_families(), self.classes_)
        return scorer.rankings(self._find_all(data, options))

    def _find_all(self, data: Dataset, options: dict[str, Any]) -> list[Detections]:
        """Whatever their scores, wherever the labels speak."""
        images, lowest = [sample.image for sample in data], {"threshold": 0, "recall": None}
        with showing_progress(self.verbose):
            results = self.reading_as(data).detect_many(images, **options | lowest)
            pairs = zip(track(results, "detecting", len(data)), data, strict=True)
            return [own[sample.covers(own.boxes)] for own, sample in pairs]

    def _find(
        self, image: ImageLike, channels: str, options: DetectOptions, keep_evidence: bool = False
    ) -> Result:
        families, thresholds = self._fitted_families(), None
        if options.is_by_class:
            thresholds = thresholds_of(self.models_, options)
            options = replace(options, threshold=min(thresholds.values()), recall=None)
        if huge := as_huge(image):
            with showing_progress(self.verbose):
                found, evidence = search_in_windows(
                    families, huge, self.backbone, options, keep_evidence
                )
        else:
            found, evidence = self._engine.run(
                image, channels, self.backbone, options, keep_evidence
            )
        if thresholds:
            kept = np.flatnonzero(found.reaching(thresholds))
            found, evidence = found[kept], evidence and [evidence[i] for i in kept]
        return replace(found, classes=tuple(self.classes_)), evidence

    def reading_as(self, data: Dataset) -> Self:
        """This detector, or a copy that takes the channel and page that `data` was loaded with."""
        plane = data.reading.plane
        return copy.copy(self).prepare(**plane) if plane else self

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self._fitted_families())

    @cached_property
    def _trainer(self) -> "Trainer":
        from partwise.detection.training.train import Trainer

        return Trainer()

    def __repr__(self) -> str:
        fitted = hasattr(self, "families_")
        return f"<Detector of {listing(self.classes_)}>" if fitted else "<Detector, not fitted>"

    def _use(self, families: Iterable[Family], order: Sequence[str] = ()) -> Self:
        families = tuple(families)
        names = [name for family in families for name in family.names]
        if not names or len(set(names)) < len(names) or sorted(order or names) != sorted(names):
            raise PartwiseError("a detector needs at least one class, and each only once")
        self._engine = Engine(families)
        self.families_, self.classes_ = families, list(order or names)
        return self

    def _fitted_families(self) -> tuple[Family, ...]:
        if not hasattr(self, "families_"):
            raise PartwiseError(
                "this detector has learned nothing yet; call fit, or pw.load a model"
            )
        return self.families_


def _detect_batch(
    job: tuple[Detector, dict[str, Any]], images: list[ImageLike]
) -> list[Detections]:
    detector, options = job
    return [detector.detect(image, **options) for image in images]


def as_dataset(
    data: Any, boxes: Iterable[ArrayLike] | None = None, labels: Iterable[Any] | None = None
) -> Dataset:
    if isinstance(data, LabelledImages):
        raise PartwiseError(
            f"{data.source}: has a class for each image but no boxes, which a detector needs"
        )
    if isinstance(data, Dataset) == (boxes is not None):
        raise PartwiseError(
            "give either a data set from pw.load_dataset, or images and their boxes"
        )
    return data if boxes is None else Dataset.of(data, boxes, labels)
