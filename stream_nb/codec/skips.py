"""Finds the events that `[[skip]]` covers by their values and their own times."""

from collections.abc import Sequence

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
            events = [{self._id_name: id} | x for id, x in zip(decoded.ids, decoded.features.to_dicts(), strict=True)]
            for skip, mask in zip(self.skips, covered, strict=True):
                if skip.where:
                    matching = np.zeros(len(values), bool)
                    matching[decoded.rows] = list(map(skip.covers_values, events))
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
