"""Confluent's wire format: a zero byte, the schema's id in four bytes, and the body."""

import logging
from functools import cache

import numpy as np

from stream_nb.data.records import Blobs
from stream_nb.errors import Interruption
from stream_nb.transport.registry import formats
from stream_nb.transport.registry.client import Registry
from stream_nb.transport.registry.formats import Format, Translate

HEADER_BYTES = 5
_MAX_WARNINGS = 100

log = logging.getLogger(__name__)


class Wire:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._translators: dict[int, Translate | None] = {}  # None for a schema that cannot be read
        self._warned: set[int] = set()

    def unframe(self, values: Blobs) -> Blobs:
        """Turns framed values into JSON. Values that are not framed, or cannot be decoded, stay as they are."""
        rows = np.flatnonzero(values.lengths >= HEADER_BYTES)
        rows = rows[values.data[values.starts[rows]] == 0]
        if not len(rows):
            return values
        ids = values.data[values.starts[rows, None] + np.arange(1, HEADER_BYTES)].view(">u4")[:, 0]
        bodies = Blobs(values.data, values.starts[rows] + HEADER_BYTES, values.lengths[rows] - HEADER_BYTES).tolist()
        # An id that is unknown now is looked up again for the next batch, as it may be registered later.
        items, translator = values.tolist(), cache(self._translator)
        for row, id, body in zip(rows.tolist(), ids.tolist(), bodies, strict=True):
            if not (translate := translator(id)):
                continue
            try:
                items[row] = translate(body or b"")
            except Exception as error:  # the libraries raise errors of any type, which may quote the body
                self._warn(id, f"a record's bytes do not fit it ({type(error).__name__})")
        return Blobs.of(items)

    def frame(self, predictions: Blobs, topic: str, format: Format) -> Blobs:
        id = self._registry.register(f"{topic}-value", format.schema_type, format.prediction_schema)
        header = b"\0" + id.to_bytes(HEADER_BYTES - 1)
        return Blobs.of([value and header + format.encode_prediction(value) for value in predictions.tolist()])

    def _translator(self, id: int) -> Translate | None:
        if id in self._translators:
            return self._translators[id]
        if not (found := self._registry.schema(id)):
            self._warn(id, "the registry does not have it")
            return None
        schema_type, sources = found
        try:
            self._translators[id] = formats.load(schema_type).translator(sources)
        except Interruption:
            raise
        except Exception as error:
            self._translators[id] = None
            self._warn(id, str(error))
        return self._translators[id]

    def _warn(self, id: int, reason: str) -> None:
        if id not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(id)
            log.warning("cannot decode with schema %d: %s", id, reason)
