"""What `random_state` may be, as in scikit-learn: nothing, a whole number, or a generator."""

import numpy as np

from partwise.errors import require_whole

type RandomState = int | np.random.RandomState | np.random.Generator | None


def seed_of(random_state: RandomState) -> int | None:
    """A generator gives another seed each time."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    if random_state is not None:
        require_whole("random_state", random_state, 0, 2**63)
    return random_state


def generator(random_state: RandomState) -> np.random.Generator:
    return np.random.default_rng(seed_of(random_state))
