"""Local loops that numpy has no fast form of, compiled by numba."""

import numpy as np
from numba import njit

# Without the GIL, sockets keep moving while a kernel runs.
kernel = njit(cache=True, nogil=True)


def dense(array: np.ndarray) -> np.ndarray:
    """Contiguous and writable: numba would compile a kernel again for any other layout."""
    return array if array.flags.carray else array.copy()
