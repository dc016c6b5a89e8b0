"""Hidden states and profiles as points that distances can be taken between."""

import numpy as np

from nerode.core import Floats

_LARGEST = 1e12  # The square of a distance must still fit in a float32.


def finite(states: Floats) -> Floats:
    """Returns a copy without the infinities and NaNs of a state that has exploded."""
    return np.nan_to_num(np.clip(states, -_LARGEST, _LARGEST), copy=False)


def squared_distances(left: Floats, right: Floats) -> Floats:
    """Returns (left, right) squared distances by one matrix product, which `cdist` does not use."""
    apart = left @ (-2 * right.T)
    apart += (left**2).sum(1)[:, None]
    apart += (right**2).sum(1) - np.float32(1e-5)  # Equal rows must not differ by rounding.
    return np.maximum(apart, 0, out=apart)
