"""Array types, and the decorators for the loops that numba compiles.

Compiled code checks no bounds: a kernel that reads outside bytes must check them itself.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Rows = Ints | Mask | slice

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, keep the result on disk, and let the client's I/O threads run meanwhile."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: F) -> F:
    """A helper for kernels. It cannot allocate; in return, passing it arrays costs no reference counting."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(forceinline=True, error_model="numpy", **options)(function))


@inlined
def copy_bytes(source: Bytes, start: int, length: int, target: Bytes, at: int) -> int:
    """Returns the position in `target` after the copy."""
    for i in range(length):
        target[np.uint64(at + i)] = source[np.uint64(start + i)]  # unsigned, so that the loop is vectorised
    return at + length


@inlined
def put_big_endian(tag: int, number: int, size: int, out: Bytes, at: int) -> int:
    """A tag and a number of `size` bytes, as MessagePack has them. Returns the position after them."""
    out[np.uint64(at)] = tag
    for k in range(size):
        out[np.uint64(at + 1 + k)] = (number >> 8 * (size - 1 - k)) & 0xFF
    return at + 1 + size
