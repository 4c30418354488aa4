"""Names for the array types."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Floats = np.ndarray[Any, np.dtype[np.float32]]
Frame = Array | tuple[Array, Array]
"""An image for the core: its pixels, or those and a supplied feature map."""
