"""Finds the events that `[[skip]]` covers by their values and their own times."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from stream_nb.codec.decode import Decoded, Decoder
from stream_nb.data.arrays import Floats, Mask
from stream_nb.data.records import Blobs, Records
from stream_nb.model.settings import ModelSettings
from stream_nb.settings.fields import STANDARD, Fields
from stream_nb.settings.skips import Skipped, fields_to_match


class SkipMatcher:
    """A `where` may name a feature that the model's decoder drops, so the records are decoded again for those."""

    def __init__(self, skips: Sequence[Skipped], places: Fields = STANDARD) -> None:
        self.skips, self._id_name = skips, places.id
        fields = fields_to_match(skips, places)
        self._decoder = Decoder(False, ModelSettings(), fields) if fields else None

    def covered(self, values: Blobs, times_ms: Floats) -> Mask:
        """(skips, records): which records meet each skip's conditions on events."""
        covered = np.array([skip.covers_event_time(times_ms) for skip in self.skips], bool)
        covered = covered.reshape(len(self.skips), len(values))
        if self._decoder and len(values):
            decoded = self._decoder.decode(values)
            for skip, mask in zip(self.skips, covered, strict=True):
                for name in skip.where:
                    matching = np.zeros(len(values), bool)
                    matching[decoded.rows] = self._matching(decoded, name, partial(skip.covers_value, name))
                    mask &= matching
        return covered

    def covered_in_topic(self, records: Records, decoded: Decoded) -> Mask:
        """(skips, decoded events): which meet all of each skip's conditions, those on the record included."""
        recorded_ms = records.timestamps_ms[decoded.rows]
        own_ms = decoded.times_ms() if any(skip.is_timed for skip in self.skips) else recorded_ms
        covered = self.covered(records.values[decoded.rows], np.where(np.isnan(own_ms), recorded_ms, own_ms))
        for skip, mask in zip(self.skips, covered, strict=True):
            mask &= skip.covers(records.partition, records.offsets[decoded.rows], recorded_ms)
        return covered

    def any_covers(self, values: Blobs, times_ms: Floats) -> Mask:
        return np.asarray(self.covered(values, times_ms).any(axis=0))

    def _matching(self, decoded: Decoded, name: str, covers: Callable[[Any], bool]) -> Mask:
        """A digest is slow, so each distinct value of a feature is tested once."""
        batch = decoded.features
        matching = np.array([*map(covers, decoded.ids)], bool) if name == self._id_name else np.zeros(len(batch), bool)
        for cells in batch.parts:
            rows, _, found = cells.entries().in_columns([each == name for each in cells.names])
            distinct, codes = np.unique(found, return_inverse=True)
            values = distinct.tolist() if cells is batch.numbers else [batch.documents.values[int(i)] for i in distinct]
            matching[rows] = np.array([*map(covers, values)], bool)[codes]
        return matching
