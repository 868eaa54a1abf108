"""The C functions of yyjson, a JSON library, for compiled code. They make no Python object and do not need the GIL.

A parsed document is a flat array of values in the order of the text, an object's keys among them. Each value is two
words: a tag, which holds its kind and its length, and a payload. yyjson.h, which the package ships, defines them.
"""

import ctypes
from importlib.util import find_spec
from typing import Any

import llvmlite.binding  # type: ignore[import-untyped]
import numpy as np
from numba import types

from stream_nb.data.arrays import Bytes, Ints, compiled, inlined

# The kinds, which are the low five bits of a tag, and what the payload is for each.
BIG_NUMBER, NULL, FALSE, TRUE = 1, 2, 3, 11
UNSIGNED, SIGNED, REAL = 4, 12, 20  # the number
STRING = 5  # the address of its UTF-8
ARRAY, OBJECT = 6, 7  # its size in bytes, with all that it holds

_ALLOW_INF_AND_NAN, _BIGNUM_AS_RAW = 1 << 4, 1 << 7
_INF_AND_NAN_AS_NULL = 1 << 4
_ALLOCATOR_BYTES = 64

_spec = find_spec("cyyjson")
_library: Any = ctypes.CDLL(_spec.origin) if _spec else None
AVAILABLE = hasattr(_library, "yyjson_read_opts")  # otherwise fallback.py parses


def _function(name: str, result: types.Type, *arguments: types.Type) -> Any:
    # Compiled code needs an address to link to even where the function is missing, and is then never called.
    llvmlite.binding.add_symbol(name, ctypes.cast(_library[name], ctypes.c_void_p).value if AVAILABLE else 1)
    return types.ExternalFunction(name, result(*arguments))


_use_pool = _function("yyjson_alc_pool_init", types.boolean, types.intp, types.intp, types.intp)
_read = _function("yyjson_read_opts", types.intp, types.intp, types.intp, types.uint32, types.intp, types.intp)
_write = _function("yyjson_val_write_opts", types.intp, types.intp, types.uint32, types.intp, types.intp, types.intp)


def new_pool(longest: int) -> Ints:
    """Enough memory to parse any text of up to `longest` bytes."""
    return np.empty((13 * longest + 1024) // 8, np.int64)


@inlined
def parse(data: Bytes, start: int, length: int, pool: Ints) -> int:
    """The root's position in the pool, or 0 if the text is not JSON. NaN and Infinity pass, in any letter case."""
    base, text = np.int64(pool.ctypes.data), np.int64(data.ctypes.data) + start
    _use_pool(base, base + _ALLOCATOR_BYTES, 8 * len(pool) - _ALLOCATOR_BYTES - 8)
    document = _read(text, length, np.uint32(_ALLOW_INF_AND_NAN | _BIGNUM_AS_RAW), base, 0)
    return (pool[(document - base) >> 3] - base) >> 3 if document else 0


@inlined
def kind_of(tag: int) -> int:
    return STRING if tag & 7 == STRING else tag & 31  # a string's fourth bit only says whether it had escapes


@compiled
def write_array(kind: int, payloads: Ints) -> Bytes:
    """A JSON array of numbers that are all REAL or all SIGNED, given the bits of each."""
    values = np.empty((len(payloads) + 1, 2), np.int64)
    values[0, 0], values[0, 1] = ARRAY | len(payloads) << 8, values.nbytes
    for i in range(len(payloads)):
        values[i + 1, 0], values[i + 1, 1] = kind, payloads[i]
    # A number takes at most 26 bytes, and the writer grows its buffer by half.
    pool, length = np.empty(64 * len(payloads) + 1024, np.uint8), np.zeros(1, np.int64)
    start = _write_into(values, pool, length)
    return pool[start : start + length[0]]


@inlined
def _write_into(values: Ints, pool: Bytes, length: Ints) -> int:
    """The text's position in the pool. As arguments, the arrays outlive the C call, which sees only their addresses."""
    base = np.int64(pool.ctypes.data)
    _use_pool(base, base + _ALLOCATOR_BYTES, len(pool) - _ALLOCATOR_BYTES)
    flags = np.uint32(_INF_AND_NAN_AS_NULL)
    return int(_write(np.int64(values.ctypes.data), flags, base, np.int64(length.ctypes.data), 0) - base)
