"""Settings of Python's and the C library's memory management, which only a process of our own may change."""

import atexit
import ctypes
import gc
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h


def collect_less_often() -> None:
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # or exiting would go through every library's objects


def keep_freed_memory() -> None:
    """glibc would hand each batch's megabytes back to the system, and fault them in again for the next.

    Not for a server, where each of many threads would keep as much as its largest request took.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, size in [(_TRIM_THRESHOLD, 128 << 20), (_TOP_PAD, 64 << 20), (_MMAP_THRESHOLD, 32 << 20)]:
            ctypes.CDLL(None).mallopt(option, size)
