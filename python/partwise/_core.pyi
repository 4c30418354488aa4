from collections.abc import Iterable, Sequence

from partwise._util.arrays import Array, Floats, Frame
from partwise.detection.options import DetectOptions
from partwise.learning.svm import SolverOptions
from partwise.models.types import (
    ClassModel,
    FeatureSpec,
    KernelModel,
    KernelTerm,
    Projection,
    StarModel,
    Suppression,
    View,
)

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str, /) -> None: ...
def thread_count() -> int: ...
def set_thread_count(count: int, /) -> None: ...
def set_this_thread_serial(serial: bool, /) -> bool: ...
def release_freed_memory() -> None: ...
def resize(pixels: Array, width: int, height: int, white: float = 255) -> Floats: ...
def feature_maps(
    pixels: Frame, spec: FeatureSpec, levels: Sequence[int], channels: int, /
) -> list[Floats]: ...
def rotate(pixels: Array, degrees: float, /) -> Floats: ...
def rotated_size(width: int, height: int, degrees: float, /) -> tuple[int, int]: ...
def rotate_back(boxes: Array, width: int, height: int, degrees: float, /) -> Array: ...
def mirrored_channel(channel: int, /) -> int: ...
def overlaps(first: Array, second: Array, crowds: Array | None = None) -> Array: ...
def box_offsets(boxes: Array, targets: Array, mirrored: Array, /) -> Array: ...
def apply_offsets(boxes: Array, offsets: Array, mirrored: Array, /) -> Array: ...
def postprocess(
    boxes: Array,
    margins: Array,
    rotation_indices: Array,
    size: tuple[int, int],
    rotations: int,
    sigmoid: tuple[float, float],
    rule: Suppression,
    /,
) -> tuple[Array, Array]: ...
def distance_transform(
    scores: Array, ax: float, bx: float, ay: float, by: float, reach: int | None, /
) -> tuple[Floats, Array, Array]: ...
def dot_products(rows: Array, columns: Array, /) -> Floats: ...
def fit_linear_svm(
    cells: Array,
    extras: Array,
    offsets: Array,
    labels: Array,
    costs: Array,
    multipliers: Array,
    options: SolverOptions,
    /,
) -> SvmSolution: ...
def fit_kernel_svm(
    gram: Array, labels: Array, costs: Array, multipliers: Array, options: SolverOptions, /
) -> SvmSolution: ...

class SvmSolution:
    cell_weights: Floats
    extra_weights: Floats
    bias: float
    margins: Floats
    multipliers: Floats
    converged: bool

class Pyramid:
    nbytes: int

class Candidates:
    boxes: Array
    margins: Floats
    components: Array
    evidence: list[Floats]
    def __len__(self) -> int: ...
    def take(self, indices: Array, /) -> Candidates: ...
    def describe(self, pyramid: Pyramid, views: Iterable[View], /) -> Floats: ...
    def window_features(self, pyramid: Pyramid, /) -> tuple[Array, Floats]: ...

class StarSearch:
    def __init__(self, model: StarModel, /) -> None: ...
    def pyramid(self, pixels: Frame, /) -> Pyramid: ...
    def search(
        self, pyramid: Pyramid, min_margin: float, pre_nms_iou: float = 1, exhaustive: bool = False
    ) -> Candidates: ...
    def match(
        self, pyramid: Pyramid, boxes: Array, min_overlap: float, overlap_reward: float, /
    ) -> Candidates: ...

class Rescorer:
    def __init__(self, kernel: KernelModel, search: StarSearch, /) -> None: ...
    def __call__(self, found: Candidates, pyramid: Pyramid, /) -> Candidates: ...

class KernelPlacer:
    def __init__(self, kernel: KernelModel, search: StarSearch, /) -> None: ...
    def __call__(self, found: Candidates, pyramid: Pyramid, /) -> Candidates: ...

class Detections:
    boxes: Array
    scores: Floats
    margins: Floats
    labels: Array
    components: Array
    angles: Floats
    part_counts: Array
    part_boxes: Array
    evidence: list[Floats]

class Detector:
    def __init__(self, models: Iterable[ClassModel], /) -> None: ...
    def detect(
        self,
        pixels: Frame,
        options: DetectOptions,
        keep_evidence: bool = False,
        tile_cells: int | None = None,
    ) -> Detections: ...

class StructureKernel:
    def __init__(
        self, terms: Iterable[KernelTerm], references: Array, shorts: bool = False
    ) -> None: ...
    def __call__(self, objects: Array, /) -> Floats: ...

class Projector:
    def __init__(self, projections: Iterable[Projection], /) -> None: ...
    def __call__(self, descriptions: Array, /) -> Floats: ...

class Bins:
    gains: list[float]
    def locate(self, points: Array, /) -> Array: ...

class UniformBins(Bins):
    def __init__(self, origins: Array, finest: float, levels: int, /) -> None: ...

class VocabularyBins(Bins):
    def __init__(
        self, trees: Sequence[Array], branches: int, gains: Sequence[float], /
    ) -> None: ...

class SpatialBins(Bins):
    def __init__(self, vocabularies: Sequence[Array], levels: int, /) -> None: ...

class PyramidMatch:
    def __init__(self, bins: Bins, references: Sequence[Array], /) -> None: ...
    def __call__(self, sets: Sequence[Array], /) -> Floats: ...

class FilterBank:
    def __init__(self, spec: FeatureSpec, filters: Sequence[Array], /) -> None: ...
    def pool(self, pixels: Frame, levels: Sequence[int], /) -> Floats: ...
    def describe(self, pixels: Frame, levels: Sequence[int], /) -> Floats: ...

def class_distances(
    queries: Array,
    references: Array,
    class_ends: Sequence[int],
    own_indices: Array,
    own_factors: Array,
    manhattan: bool,
    nearest_references: int,
    nearest_classes: int,
    /,
) -> Floats: ...
