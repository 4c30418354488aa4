"""The settings of the linear part model, which the detector and the classifier train alike."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PartOptions:
    grid: int = 12
    """Parts are chosen on the root at so many cells a side, so that all components agree."""
    covered: float = 0.8
    """The fraction of the root that they cover together, as in the structure kernel's paper."""
    resting_cost: float = 0.03
    """Of a displacement by one cell or level. The SVM learns only how far to depart from it."""
    least_cost: float = 0.005
    """Without it, a part that the data do not hold in place would gain by straying."""
    displacement_scale: float = 0.1
    """Displacements are far larger than features; this keeps their weights as well regularised."""
    cost: float = 0.01
    """The SVM's C for a negative. It is small, since a filter has more weights than examples."""
    positive_factor: float = 2.0
    """Objects are fewer than hard negatives, so each counts for more."""
    root_factor: float = 3.0
    """A root alone has few weights, and needs less holding back."""
    tolerance: float = 0.02
    """Of the solver. The next round changes the examples by more than this."""
    bias_feature: float = 3.0
    """A larger one regularises the bias less, and slows the solver."""
    hard_margin: float = -1.05
    """A negative above this is kept: it is a support vector, or is about to become one."""
