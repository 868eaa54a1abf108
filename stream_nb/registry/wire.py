"""Confluent's wire format: a zero byte, the schema's id in four bytes, and the body."""

import logging
from collections.abc import Callable

import numpy as np

from stream_nb.records import Blobs
from stream_nb.registry import avro
from stream_nb.registry.client import Registry
from stream_nb.registry.predictions import SCHEMAS, as_avro

HEADER_BYTES = 5
_MOST_WARNINGS = 100

Translate = Callable[[bytes], bytes]

log = logging.getLogger(__name__)


class Wire:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._translators: dict[int, Translate] = {}
        self._warned: set[int] = set()

    def unframe(self, values: Blobs) -> Blobs:
        """Framed values as JSON. The others, and those that cannot be decoded, stay as they are."""
        rows = np.flatnonzero(values.lengths >= HEADER_BYTES)
        rows = rows[values.data[values.starts[rows]] == 0]
        if not len(rows):
            return values
        items = values.tolist()
        unusable: set[int] = set()  # for this batch only: an id that is unknown now may be registered later
        for row in rows.tolist():
            value = items[row] or b""
            id = int.from_bytes(value[1:HEADER_BYTES])
            if id in unusable or not (translate := self._translators.get(id) or self._fetch(id)):
                unusable.add(id)
                continue
            try:
                items[row] = translate(value[HEADER_BYTES:])
            except Exception as error:  # fastavro has no error of its own for a bad body, and may quote the body
                self._warn(id, f"a record's bytes do not fit it ({type(error).__name__})")
        return Blobs.of(items)

    def frame(self, predictions: Blobs, topic: str, format: str) -> Blobs:
        header = b"\0" + self._registry.register(f"{topic}-value", SCHEMAS[format]).to_bytes(HEADER_BYTES - 1)
        encode: Translate = as_avro if format == "avro" else bytes
        return Blobs.of([value and header + encode(value) for value in predictions.tolist()])

    def _fetch(self, id: int) -> Translate | None:
        if not (schemas := self._registry.schemas(id)):
            self._warn(id, "the registry does not have it")
        elif (kind := schemas[-1].schema_type or "AVRO") == "JSON":
            self._translators[id] = bytes
        elif kind != "AVRO":
            self._warn(id, f"it is {kind}, and only Avro and JSON Schema are read")
        else:
            try:
                self._translators[id] = avro.translator([schema.schema_str or "" for schema in schemas])
            except Exception as error:
                self._warn(id, str(error))
        return self._translators.get(id)

    def _warn(self, id: int, reason: str) -> None:
        if id not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(id)
            log.warning("cannot decode with schema %d: %s", id, reason)
