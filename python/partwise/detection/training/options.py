"""Everything that decides how a detector is trained. Users choose only `TrainingOptions`' first."""

from dataclasses import dataclass, field
from typing import Any

from partwise.errors import require_flag, require_number, require_whole
from partwise.learning.mining import MiningOptions
from partwise.models.types import FeatureSpec, Suppression
from partwise.parts.options import PartOptions

_HOG = FeatureSpec(cell=8, interval=4, fine_octaves=1, border=True, colour=True)


@dataclass(frozen=True)
class ImageOptions:
    least_boxes: int = 5
    """Of a class, so that each fold can have one."""
    few_photos: int = 2
    """So few cannot be validated against each other, and are folded by region."""
    usual_cells: int = 30_000
    """On an image's finest level. In a batch of images to search, a larger one counts for more."""
    region_cells: int = 200_000
    """On a region's finest level. Its pyramid then takes 25 MB, and its rim little time."""
    kept_pixels: int = 100_000_000
    """Of the first images, which wait in a temporary file and are not decoded for every pass."""


@dataclass(frozen=True)
class BackboneOptions:
    channels: tuple[int, int] = (40, 48)
    """Those that the filters and the kernel read, and further ones for the edge head."""
    sampled_images: int = 32
    """From which the channels are chosen. Each takes two passes."""
    sampled_side: int = 288
    """Pixels, for the network, of the piece around an object that is taken from each."""
    sampled_points: int = 4000
    """In all. More would not change the channels."""
    trial_boxes: int = 900
    """On which HOG is tried. The time is cubic in them."""
    hog_gain: float = 1.06
    """HOG is kept if the error is this many times as large without it."""


@dataclass(frozen=True)
class FamilyOptions:
    patches: int = 1000
    """Objects of all classes that are cut out, to compare the classes and to try symmetries."""
    patches_of_a_class: tuple[int, int] = (20, 250)
    """The least and the most. Fewer would give a noisy template."""
    most_patches: int = 900
    """With background, for one family's symmetries, whose time is cubic in them."""
    likeness: float = 0.55
    """Chess pieces are linked at 0.6 and more, and a car and a cat at about 0.4."""
    pair_likeness: float = 0.8
    """Two classes alone save only one search, so they must be this alike, or one must be rare."""
    rare: int = 100
    """A class with fewer boxes gains more from another's than it loses."""
    boxes_for_a_template: int = 5
    """A class with fewer cannot be compared, and joins the one whose size is nearest."""
    size_ratio: float = 1.5
    """Between two classes' medians. The kernel cannot see size, which would tell them apart."""
    rare_size_ratio: float = 2.0
    """The same for a rare class whose looks tell it apart, as a lorry's do from a car."""
    rival_overlap: float = 0.5
    """Two boxes that overlap more would be scored as the same object."""
    shared_overlap: float = 0.8
    """A class that may be overlapped so far often has another class's very box."""
    mirror_loss: float = 1.25
    """Mirror images are used unless they multiply the error by this. Where they hold, it falls."""
    turn_gain: float = 0.9
    """Quarter turns must cut the error to this. Even upright objects gain a little from them."""
    turn_chance: float = 1.0
    """Over the root of the number of objects, the further cut that may be luck."""


@dataclass(frozen=True)
class CopyOptions:
    objects: int = 320
    """In all the copies together. They teach light and size, which few examples can."""
    turned_objects: int = 1200
    """The same with quarter turns, each of which is as good as a new example."""
    per_image: tuple[float, float] = (0.4, 7)
    """The least and the most. Further copies of one image would show nothing new."""
    count: tuple[int, int] = (24, 200)
    """The least and the most. Each has one light, and costs a search."""
    cells: int = 20_000
    """On a copy's finest level, at most. Of a larger image, it shows the piece around an object."""
    quick_cost: float = 1.5
    """The most pixels for a quick round's copies, against as many usual ones. One large photo
    would otherwise hold the round up."""
    variety: float = 1.0
    """Octaves between the quartiles of the objects' sizes, from which the next three hold in full.
    Objects that vary less get copies that vary less, or their boxes would loosen."""
    least_variety: float = 0.0
    """The fraction of them that holds however alike the objects are."""
    octaves: float = 0.25
    """By which their scale may change, which puts each object on the grid of cells in a new way."""
    stretch: float = 0.3
    """Octaves by which their aspect may change, as it does with the point of view."""
    lean: float = 12.0
    """Degrees by which they may be rotated, which still leaves a box about right."""
    shrunk_every: int = 3
    """The rigid octave gets most of its examples from these."""
    brightness: tuple[float, float] = (0.55, 1.25)
    """Lamps dim more than they brighten, and brighter images would burn out."""
    white_balance: float = 0.25
    """The log of the greatest change in blue, about that between daylight and a warm lamp."""
    grey_every: int = 8
    """Enough to tell whether colour is needed, and too few to make the model neglect it."""
    close_ups_per_image: tuple[float, float] = (0.4, 2)
    """The least and the most, by how alike in size the objects are."""
    most_close_ups: int = 300
    """Each costs a search."""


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
    many_boxes: int = 1000
    close_tolerance: float = 1.12
    """With many boxes there are enough for closer windows, which tell like classes apart better."""
    aspect_reach: float = 1.8
    """A window this far from a box's aspect overlaps it by 0.6, and can barely propose it."""
    boxes_for_a_shape: int = 4
    """So many boxes beyond every window's reach get a component of their own."""
    least_size: float = 4.0
    """In pixels. A smaller object shows no shape, and its cells would be under a pixel."""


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
    enough_positives: int = 100
    """A component with fewer counts each of them for more, in proportion."""
    cutoff_deviations: float = 2.1
    """Below a window at the threshold. Less loses objects in odd poses, whose roots score low."""
    backbone_cutoff_deviations: float = 1.3
    """A backbone's root minds the pose less, and so says more of the final margin."""
    gate_deviations: float = 2.8
    """Below the objects' mean, for the screen of windows with parts. Less loses objects."""
    screened: float = 0.95
    """Of the hard windows, what a screen lets through. Neighbours stand in for the others."""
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
    per_image: int = 28
    """Proposals to let through. Rescoring them is much of detection's time."""
    rigid_per_image: int = 10
    """Further ones from the rigid octave, which has most of the windows and few of the objects."""
    per_object: int = 4
    """Further ones, so that a crowded image's objects do not displace each other."""
    overdraft: float = 3.0
    """A quota may be exceeded so many times, where objects would otherwise be lost."""
    per_close_up: int = 30
    """The best, so that close-ups do not outnumber the real background."""
    least_min_margin: float = -1.4
    """Below this the linear stage's cutoffs have dropped most windows anyway."""
    positive_iou: float = 0.62
    """Proposals that overlap an object this much are its examples. Less loosens the boxes."""
    negative_iou: float = 0.35
    """Those between the two are neither, since the offsets may yet make hits of them."""
    cost: float = 1.0
    """The SVM's C. Labels are often incomplete, so no example may count for much."""
    class_gap: float = 1.5
    """Between the margins of an object's class and the others. Doubt between two costs half."""
    rarity_bonus: float = 0.3
    """Margin for a class, times the log of its rarity. Doubt would favour the common one."""
    rigid_penalty: float = 0.8
    """Off the margin of a rigid window, so that it yields to one of a size that was labelled."""
    usual_fraction: float = 0.3
    """The penalty falls to nothing as this fraction of the user's own positives become rigid."""
    centres: int = 2000
    """Positives that become support vectors; for a family, up to twice as many."""
    examples_for_a_centre: int = 5
    """The regressions learn from so many more, at no cost to detection."""
    most_negatives: int = 30_000
    """That the SVM's mining scores in each round. They would add few kinds of mistake."""
    ridge: float = 2.0
    """Of the offsets' regression, which keeps it from learning the labels' jitter."""
    most_examples: int = 1500
    """For the PCA, which more would not change."""
    headroom: float = 1.25
    """Vectors are kept in bytes at scales from a sample, which others may exceed by this factor."""
    mining: MiningOptions = field(default_factory=MiningOptions)


@dataclass(frozen=True)
class EdgeOptions:
    grid: int = 12
    """Cells on a side of a crop. The time grows with their square."""
    width: int = 32
    """Channels of each layer."""
    dilations: tuple[int, ...] = (1, 2, 1)
    """Of the 3x3 layers. With these, a cell sees most of the crop."""
    reach: float = 5.0
    """Typical errors of an edge that the crop adds to the box, on both sides together."""
    zooms: tuple[float, float] = (1.3, 1.7)
    """The least and the most. A wider crop has coarser cells."""
    jitter: tuple[float, float] = (0.4, 1.8)
    """The range of a crop's error, in typical errors."""
    crops: int = 4000
    """Each takes 8 to 20 kB."""
    crops_of_an_object: int = 25
    """In all its copies, at most. More would show nothing new."""
    least_objects: int = 20
    """With fewer, a head could be neither trained nor validated."""
    least_error: float = 0.015
    """In sides of a box. Edges that are typically this close need no second look."""
    least_spread: float = 4.0
    """Added to each channel's, so that a constant one is not blown up."""
    half_steps: float = 1.5
    """Crops that each of the two validated heads is shown, as a multiple of all there are."""
    whole_steps: float = 2.5
    """The same for the final head, which goes on from one of them."""
    batch: int = 16
    rate: float = 0.004
    filter_rate: float = 0.025
    """cpp/include/partwise/edges.h explains these three."""
    trusts: tuple[float, ...] = (0.5, 0.75, 1.0)
    """The kernel's box and the head's err differently, so one between them may beat both."""
    least_gain: float = 0.004
    """In AP50:95, out of fold. A head that gains less is not worth its time."""
    chance: float = 0.1
    """Over the root of the number of objects, the gain that may be luck."""
    benefit_of_doubt: float = 0.0
    """Added to the gain, where the objects are too few to show one."""


@dataclass(frozen=True)
class CalibrationOptions:
    rules: tuple[Suppression, ...] = tuple(
        Suppression(overlap, cover, voting=0.5)
        for overlap, cover in [(0.3, 0.7), (0.4, 0.8), (0.5, 1.0), (0.2, 0.5)]
    )
    """The usual one; two for objects that overlap; and one for objects that never touch."""
    gain_to_switch: float = 0.003
    """In AP. A smaller gain over the first rule is chance."""
    most_charge: float = 0.01
    """A rule must gain in AP the fraction of the labelled boxes that it would drop, up to this.
    An edge head can merge a duplicate, but cannot bring back a neighbour."""
    borrowed_hits: int = 10
    """A class with so many hits has a sigmoid halfway between its own and its family's."""
    least_misses: int = 12
    """Below a margin of 0, which a sigmoid needs for its slope. Clean data may have none."""
    enough_hits: int = 12
    usual_sigmoid: tuple[float, float] = (2.5, -0.5)
    """The slope and intercept that a family with fewer hits is drawn towards."""
    votings: tuple[float, ...] = (0.5, 0.65, 0.75)
    """The overlaps from which a dropped box has a say. Tight boxes do best with a high one."""
    f1_for_counts: float = 0.015
    """What the threshold may lose of F1, whose peak is flat, so as not to undercount."""
    own_rule: int = 100
    """A class with fewer objects takes the rule that is best for its family."""
    kept_ranks: int = 5000
    """Detections out of fold that the file keeps, or three for each object, to choose a recall."""
    kept_unlabelled: int = 48
    """Of each class, the probable objects without a label that the file keeps for the report."""


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    mirror: bool | None = None
    rotations: int | None = None
    min_size: float | None = None
    stretch: bool = False
    backbone: Any = None
    memory_mb: int = 800
    seed: int | None = 0
    warm_start: bool = False
    images: ImageOptions = ImageOptions()
    network: BackboneOptions = BackboneOptions()
    families: FamilyOptions = FamilyOptions()
    copies: CopyOptions = CopyOptions()
    shapes: ShapeOptions = ShapeOptions()
    alignment: RotationOptions = RotationOptions()
    parts: PartOptions = field(default_factory=PartOptions)
    latent: LatentOptions = LatentOptions()
    kernel: KernelStageOptions = KernelStageOptions()
    edges: EdgeOptions = EdgeOptions()
    calibration: CalibrationOptions = CalibrationOptions()

    def __post_init__(self) -> None:
        if self.rotations is not None:
            require_whole("rotations", self.rotations, 1, 72)
        if self.min_size is not None:
            require_number("min_size", self.min_size, 1, 100_000)
        require_whole("memory_mb", self.memory_mb, 0, 2**30)
        if self.mirror is not None:
            require_flag("mirror", self.mirror)
        require_flag("stretch", self.stretch)
        require_flag("warm_start", self.warm_start)
