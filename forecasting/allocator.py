"""Tune how a busy process gets and frees memory."""

import ctypes
import gc
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory(size: int) -> None:
    """glibc hands large blocks back to the kernel, and every request or step then faults them in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, size // 4)
        mallopt(M_TRIM_THRESHOLD, size)


def calm_the_collector() -> None:
    """Call after start-up. What exists by then lasts, and each walk over it would stall requests for 20 ms."""
    gc.freeze()
    # A batch makes more than the default of 700 objects, and frees them all.
    gc.set_threshold(20_000)
