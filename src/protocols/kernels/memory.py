"""Keeps freed memory for the next array."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def recycle_arrays() -> None:
    """Each step of a protocol makes and drops arrays of one size. By default glibc hands them
    back to the system, and faulting their pages in again takes longer than the arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 256 * 2**20)
