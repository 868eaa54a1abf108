"""A request's body, read up to a limit and cut into events. The codec judges them, as it does a topic's records."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec
from fastapi import Request

from stream_nb.codec.authority import Rejection
from stream_nb.web.problems import Problem

MAX_BODY_BYTES = 8 << 20
MAX_EVENTS = 10_000

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Body(NamedTuple):
    events: list[bytes]
    is_list: bool
    size: int

    def refuse_any(self, rejections: Mapping[int, Rejection]) -> None:
        if rejections:
            raise Problem.of_rejection(rejections[min(rejections)], min(rejections) if self.is_list else None)


async def read_body(request: Request) -> Body:
    text = await _read(request)
    if not text.lstrip().startswith(b"["):
        return Body([text], False, len(text))
    return Body(_items(text), True, len(text))


async def _read(request: Request) -> bytes:
    """What arrives is counted, since a chunked body declares no length."""
    parts, size = [], 0
    while True:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise Problem("empty", "the body was cut short")
        parts.append(message.get("body", b""))
        if (size := size + len(parts[-1])) > MAX_BODY_BYTES:
            raise Problem("too_large", f"the body passes the limit of {MAX_BODY_BYTES:,} bytes: send shorter lists")
        if not message.get("more_body"):
            return b"".join(parts)


def _items(text: bytes) -> list[bytes]:
    with suppress(ValueError, RecursionError):
        return list(map(bytes, _few(_split(text))))
    try:  # msgspec declines NaN, which means missing
        return [json.dumps(item, separators=(",", ":")).encode() for item in _few(json.loads(text.decode()))]
    except UnicodeDecodeError as error:
        raise Problem("not_utf8", f"the body is not UTF-8 (byte {error.start})") from None
    except ValueError as error:
        raise Problem("not_json", f"the body is not JSON: {error}") from None
    except RecursionError:
        raise Problem("too_deep", "the body nests too deep") from None


def _few(items: list[msgspec.Raw]) -> list[msgspec.Raw]:
    if len(items) > MAX_EVENTS:
        raise Problem("too_large", f"the list has {len(items):,} events; the limit is {MAX_EVENTS:,}")
    return items
