"""Keep freed arrays for reuse."""

import ctypes
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory(size: int) -> None:
    """glibc hands large blocks back to the kernel, and every request or step then faults them in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, size // 4)
        mallopt(M_TRIM_THRESHOLD, size)
