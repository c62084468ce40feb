"""Local loops that numpy has no fast form of, compiled by numba."""

from numba import njit

# Without the GIL, sockets keep moving while a kernel runs.
kernel = njit(cache=True, nogil=True)
