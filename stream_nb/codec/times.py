"""The times of events that are scored, read without a Python object for each. An unreadable time is no time."""

import math

import msgspec
import numpy as np

from stream_nb.codec.streams import FLOAT64, HEADER_BYTES, INT64, STR32, UINT64
from stream_nb.data.arrays import Bytes, Floats, Ints, compiled, get_big_endian, inlined
from stream_nb.data.values import MAX_TIMESTAMP_MS, epoch_ms

_PLUS, _MINUS, _DOT, _COLON, _SPACE, _T, _Z = b"+-.: TZ"


def time_or_nan(value: object) -> float:
    try:
        time_ms = epoch_ms(value)
    except ValueError, OverflowError:
        return math.nan
    return math.nan if time_ms is None else time_ms


def whole_ms(times_ms: Floats) -> Ints:
    """Rounds down. Half a microsecond is added first, because a time parsed as a float can fall just short."""
    return np.floor(times_ms + 0.0005).astype(np.int64)


def read_times(stream: memoryview, count: int) -> Floats:
    """Epoch milliseconds or NaN for each value in a stream from `ColumnReader`. `epoch_ms` reads the rarer forms."""
    times, unread = np.full(count, np.nan), np.zeros(count, np.int64)
    if len(stream) > HEADER_BYTES + count and _read_times(np.frombuffer(stream, np.uint8), times, unread):
        values, rows = msgspec.msgpack.decode(stream), np.flatnonzero(unread)
        times[rows] = [time_or_nan(values[row]) for row in rows.tolist()]
    return times


@inlined
def _digits(text: Bytes, at: int, count: int) -> int:
    """-1 unless all are digits."""
    number = 0
    for k in range(count):
        digit = int(text[np.uint64(at + k)]) - 0x30
        if not 0 <= digit <= 9:
            return -1
        number = 10 * number + digit
    return number


@inlined
def _days(text: Bytes, at: int) -> int:
    """The days from 1970 to a date such as 2027-01-31. Negative if it is earlier, or is no date."""
    year, month, day = _digits(text, at, 4), _digits(text, at + 5, 2), _digits(text, at + 8, 2)
    is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    last = 28 + is_leap if month == 2 else 30 + (month + month // 8) % 2
    if text[at + 4] != _MINUS or text[at + 7] != _MINUS or not (1 <= month <= 12 and 1 <= day <= last):
        return -1
    year -= month < 3  # years start in March, so that the leap day comes last
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719_469


@inlined
def _minutes(text: Bytes, at: int) -> int:
    """The minutes of a time such as 09:30, or -1."""
    hour, minute = _digits(text, at, 2), _digits(text, at + 3, 2)
    return 60 * hour + minute if text[at + 2] == _COLON and 0 <= hour < 24 and 0 <= minute < 60 else -1


@inlined
def _text_ms(text: Bytes, at: int, end: int) -> int:
    """Reads a numeral, or 2027-01-31T09:30:00 with any fraction and zone. Negative for every other form."""
    if end - at < 19:
        return _digits(text, at, end - at) if 9 <= end - at <= 14 else -1
    days, minutes, seconds = _days(text, at), _minutes(text, at + 11), _digits(text, at + 17, 2)
    if min(days, minutes, seconds) < 0 or seconds > 59 or text[at + 10] not in (_T, _SPACE) or text[at + 16] != _COLON:
        return -1
    at, fraction_ms, unit = at + 19, 0, 100
    if at + 1 < end and text[at] == _DOT and _digits(text, at + 1, 1) >= 0:
        at += 1
        while at < end and _digits(text, at, 1) >= 0:
            at, fraction_ms, unit = at + 1, fraction_ms + unit * _digits(text, at, 1), unit // 10
    if end - at == 6 and text[at] in (_PLUS, _MINUS) and _minutes(text, at + 1) >= 0:
        minutes += _minutes(text, at + 1) * (1 if text[at] == _MINUS else -1)
    elif at < end and (at + 1 < end or text[at] != _Z):
        return -1
    return ((1440 * days + minutes) * 60 + seconds) * 1000 + fraction_ms


@compiled
def _read_times(stream: Bytes, times: Floats, unread: Ints) -> int:
    """Marks the texts of other forms in `unread`, and returns their count."""
    at, others, bits = HEADER_BYTES, 0, np.empty(1, np.int64)
    real = bits.view(np.float64)
    for i in range(len(times)):
        tag = stream[at]
        if tag == STR32:
            end = at + HEADER_BYTES + get_big_endian(stream, at + 1, 4)
            time_ms, at = _text_ms(stream, at + HEADER_BYTES, end), end
            if time_ms >= 0:
                times[i] = time_ms
            else:
                unread[i], others = 1, others + 1
        elif tag in (FLOAT64, UINT64, INT64):
            bits[0], at = get_big_endian(stream, at + 1, 8), at + 9
            number = real[0] if tag == FLOAT64 else float(bits[0])
            if 0 <= number <= MAX_TIMESTAMP_MS:
                times[i] = number
        else:
            at += 1
    return others
