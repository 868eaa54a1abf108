"""Array types, and the decorators for the loops that numba compiles.

Compiled code checks no bounds: a function that reads untrusted bytes must check their lengths itself.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Rows = Ints | Mask | slice


_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}


class _QuickCache(FunctionCache):
    """Before it loads code, numba's own cache imports the whole compiler and SciPy, which takes half a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():  # as on Windows, while another process writes
            return self._load_overload(signature, context)


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, keep the result on disk, and let the client's I/O threads run meanwhile."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _QuickCache(function)
    return cast(F, dispatcher)


def also_compiled[F: Callable[..., Any]](function: F) -> F:
    """A plain function that compiled functions can call too."""
    return register_jitable(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A helper for compiled functions. It cannot allocate; in return, passing it arrays costs no reference counting."""
    options: dict[str, Any] = {**_OPTIONS, "_nrt": False, "no_cpython_wrapper": True}
    helper: Any = numba.njit(forceinline=True, **options)(function)
    # Without this, numba compiles a helper again for each constant that it is called with.
    template = helper.get_call_template
    helper.get_call_template = lambda given, named: template(tuple(map(numba.types.unliteral, given)), named)
    return cast(F, helper)


@inlined
def copy_bytes(source: Bytes, start: int, length: int, target: Bytes, at: int) -> int:
    """Returns the position in `target` after the copy."""
    for i in range(length):
        target[np.uint64(at + i)] = source[np.uint64(start + i)]  # unsigned, so that the loop is vectorised
    return at + length


@inlined
def get_big_endian(data: Bytes, at: int, size: int) -> int:
    number = 0
    for k in range(size):
        number = number << 8 | int(data[np.uint64(at + k)])
    return number


@inlined
def put_big_endian(tag: int, number: int, size: int, out: Bytes, at: int) -> int:
    """Write a tag and a number of `size` bytes, as in MessagePack. Returns the position after them."""
    out[np.uint64(at)] = tag
    for k in range(size):
        out[np.uint64(at + 1 + k)] = (number >> 8 * (size - 1 - k)) & 0xFF
    return at + 1 + size


@compiled
def add_at(totals: Floats, positions: Ints, amounts: Floats) -> None:
    """Like numpy's `add.at`, but several times as fast on a single row."""
    for i in range(len(positions)):
        totals[positions[i]] += amounts[i]
