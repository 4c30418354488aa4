"""Everything that decides how a detector is trained. Users choose only `TrainingOptions`' first."""

from dataclasses import dataclass, field
from typing import Any

from partwise.errors import PartwiseError, require_flag, require_whole
from partwise.learning.mining import MiningOptions
from partwise.models.types import FeatureSpec, Suppression
from partwise.parts.options import PartOptions

_HOG = FeatureSpec(cell=8, interval=4, fine_octaves=1, border=True, colour=True)


@dataclass(frozen=True)
class ImageOptions:
    least_boxes: int = 5
    """Of a class, so that each fold can have one."""
    most_close_ups: int = 800
    """Each costs the search of a whole image."""
    network_sides: tuple[int, int] = (448, 1344)
    """The least and the most that a backbone is given, in pixels. Its time grows with the area."""
    small_object: int = 28
    """Pixels that a small object should have for the backbone: two tokens."""


@dataclass(frozen=True)
class ShapeOptions:
    features: FeatureSpec = _HOG
    """Four levels an octave are enough, since the kernel stage corrects each box's size."""
    root_cells: tuple[int, int] = (16, 50)
    """The least and the most. Fewer show no shape; more are slow, and need more examples."""
    pixels_for_a_cell: int = 7
    """Of a typical object. With fewer, small objects would have to be enlarged to be searched."""
    longest_side: int = 32
    """Of a root, in cells, so that a thin object's root keeps a width."""
    most_components: int = 3
    """Each costs a search of its own, and another for its mirror image."""
    boxes_for_a_component: int = 25
    """With fewer, its filters would be mostly noise."""
    aspect_tolerance: float = 1.3
    """A window this far from a box's aspect still overlaps it by three quarters."""


@dataclass(frozen=True)
class RotationOptions:
    steps: int = 36
    """Angles at which objects are compared. HOG's directions are two of these apart."""
    patch: int = 48
    """Pixels on a side of an object while it is aligned: its outline is all that counts."""
    cell: int = 6
    """Of that patch's HOG, which then has 6x6 cells."""
    starts: int = 8
    """Templates that the alignment starts from, since it finds only a local optimum."""
    looks_upright: float = 0.5
    """From this fraction of its best likeness, a rotated object is not safe to call background."""


@dataclass(frozen=True)
class LatentOptions:
    parts: int = 5
    """Each costs a correlation at twice the root's resolution, and two of the kernel's terms."""
    root_rounds: tuple[tuple[int, ...], ...] = ((8,), (16,))
    """Each round places the objects anew, and then mines so many images before each fit."""
    part_rounds: tuple[tuple[int, ...], ...] = ((8, 16), (32,), (64, 128))
    """A better model has fewer hard negatives in an image, so the batches grow."""
    most_positives: int = 1000
    """Each round searches their images again."""
    new_negatives: int = 1000
    """From one batch, for each component; more would be near copies of each other."""
    kept_negatives: int = 2000
    """The hardest. They bound the memory and the solver's time."""
    background_iou: float = 0.3
    """Windows that overlap an object more are half right, and would confuse as negatives."""
    match_iou: float = 0.5
    """A window may stand for an object if it would be scored as a hit."""
    overlap_reward: float = 3.0
    """Margin for each unit of overlap, which keeps latent windows from drifting off their boxes."""


@dataclass(frozen=True)
class KernelStageOptions:
    pre_nms_iou: float = 0.65
    """Windows that overlap a better one more are not rescored; the offsets make up for them."""
    per_image: int = 40
    """Proposals to let through. Rescoring them is much of detection's time."""
    per_object: int = 10
    """Further ones, so that a crowded image's objects do not displace each other."""
    per_close_up: int = 30
    """The best, so that close-ups do not outnumber the real background."""
    least_min_margin: float = -1.4
    """Below this the linear stage's cutoffs have dropped most windows anyway."""
    positive_iou: float = 0.62
    """Proposals that overlap an object this much are its examples. Less loosens the boxes."""
    negative_iou: float = 0.35
    """Those between the two are neither, since the offsets may yet make hits of them."""
    regression_iou: float = 0.5
    """From this overlap a proposal shows enough of its object to learn offsets from."""
    cost: float = 1.0
    """The SVM's C. Labels are often incomplete, so no example may count for much."""
    ridge: float = 1.0
    """Of the offsets' regression, which keeps it from learning the labels' jitter."""
    most_examples: int = 1500
    """For each of the PCA, the SVM's positives and the regression, whose time is cubic in them."""
    headroom: float = 1.25
    """Vectors are kept in bytes at scales from a sample, which others may exceed by this factor."""
    mining: MiningOptions = field(default_factory=MiningOptions)


@dataclass(frozen=True)
class CalibrationOptions:
    rules: tuple[Suppression, ...] = tuple(
        Suppression(overlap, cover, voting=0.5)
        for overlap, cover in [(0.3, 0.7), (0.4, 0.8), (0.5, 1.0), (0.2, 0.5)]
    )
    """The usual one; two for objects that overlap; and one for objects that never touch."""
    gain_to_switch: float = 0.003
    """In AP50. A smaller gain over the first rule is chance."""
    kept_ranks: int = 5000
    """Detections out of fold that the file keeps, which are enough to draw its curves."""


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    mirror: bool = True
    rotations: int = 1
    stretch: bool = False
    backbone: Any = None
    memory_mb: int = 800
    seed: int | None = 0
    images: ImageOptions = ImageOptions()
    shapes: ShapeOptions = ShapeOptions()
    alignment: RotationOptions = RotationOptions()
    parts: PartOptions = field(default_factory=PartOptions)
    latent: LatentOptions = LatentOptions()
    kernel: KernelStageOptions = KernelStageOptions()
    calibration: CalibrationOptions = CalibrationOptions()

    def __post_init__(self) -> None:
        require_whole("rotations", self.rotations, 1, 72)
        require_whole("memory_mb", self.memory_mb, 0, 2**30)
        require_flag("mirror", self.mirror)
        require_flag("stretch", self.stretch)
        if self.backbone is not None and self.rotations > 1:
            raise PartwiseError(
                "a backbone's maps cannot be rotated; leave out rotations or backbone"
            )
