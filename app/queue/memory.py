"""How much memory a process holds, and giving back what it no longer uses."""

import ctypes
import mmap
import sys
from pathlib import Path


def resident_bytes(pid: int) -> int:
    """Zero where there is no /proc, as on macOS."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0


def release_freed_memory() -> None:
    """glibc keeps the gaps that freed bodies leave between blocks still in use."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
