"""Keeping the memory that a capture frees for the next one."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES = 128 << 20
_LARGEST_FROM_HEAP = 32 << 20


def keep_freed_memory() -> None:
    """glibc gives each image's pages back at once, and faulting them in again is a tenth of a capture."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_FROM_HEAP)
