"""The scorer's step, free of I/O: unlabelled records in, predictions and rejections out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_nb.codec.decode import Decoded, Decoder
from stream_nb.codec.encode import Repeated, origin
from stream_nb.codec.streams import JsonLines
from stream_nb.codec.validation import Rejection
from stream_nb.data.records import Messages, Records
from stream_nb.service.published import PublishedModel
from stream_nb.service.scorer.oddities import Oddities
from stream_nb.settings import Settings


class Scored(NamedTuple):
    """A prediction or a rejection for every record."""

    predictions: Messages
    rejections: dict[int, Rejection]
    warnings: dict[str, int]  # each with the count that it begins with


class RecordScorer:
    def __init__(self, capacity: int, settings: Settings) -> None:
        """`capacity` is the size of the largest prediction that can be sent."""
        self._capacity, self._settings = capacity, settings
        self._decoder: Decoder | None = None
        self._oddities = Oddities(settings.output.keep)

    def score(self, published: PublishedModel, records: Records) -> Scored:
        settings = self._settings
        self._decoder = self._decoder or Decoder(False, published.pipeline.settings, published.places, settings.output)
        decoded = self._decoder.decode(records.values)
        repeated = Repeated.of(decoded, _ids(decoded, records))
        values = published.encoder.predictions(repeated, decoded.features, settings, settings.explain)
        predictions, rejections = Messages(records.keys[decoded.rows].packed(), values), decoded.rejections
        oversize = predictions.sizes() > self._capacity
        if oversize.any():
            reason = f"its key and prediction pass the prediction topic's limit of {self._capacity:,} bytes"
            rejections |= dict.fromkeys(decoded.rows[oversize].tolist(), Rejection("too_large", reason))
            predictions = predictions[~oversize]
        return Scored(predictions, rejections, dict(self._oddities.of(decoded, published.pipeline)))


def pieces(published: PublishedModel, records: Records, explain: bool = False) -> Iterator[Records]:
    """Cut records so that scoring a piece takes little memory."""
    step = published.pipeline.rows_at_a_time(explain)
    return (records.between(first, first + step) for first in range(0, max(len(records), 1), step))


def _ids(decoded: Decoded, records: Records) -> Sequence[str | int | None]:
    if isinstance(ids := decoded.parts["id"], JsonLines):
        return ids
    if not all(ids := decoded.ids):
        keys = records.keys[decoded.rows].tolist()
        for i in np.flatnonzero([given is None for given in ids]).tolist():
            key = keys[i]
            ids[i] = key.decode(errors="backslashreplace") if key else origin(records, decoded.rows[i])
    return ids
