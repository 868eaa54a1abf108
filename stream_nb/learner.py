"""The learner's step: labelled records into a shard, dead letters out. No socket and no clock."""

from collections.abc import Sequence

import numpy as np

from stream_nb.arrays import Floats
from stream_nb.codec.authority import Rejection
from stream_nb.codec.decode import Decoder
from stream_nb.model.statistics import Statistics
from stream_nb.records import Records
from stream_nb.settings import Settings
from stream_nb.shard import Limits, Shard


class Learner:
    def __init__(self, settings: Settings) -> None:
        self._limits = settings.max_features, settings.max_classes
        self._decoder = Decoder(labelled=True, fields=["label", "weight"])

    def learn(self, shard: Shard, records: Records) -> dict[int, Rejection]:
        """Move the shard past the records. Returns the rows that it could not learn."""
        if not shard.limits or shard.limits[-1][1:] != self._limits:
            shard.limits.append(Limits(shard.next_offset, *self._limits))
        limits = shard.limits[-1]
        decoded = self._decoder.decode(records.values)
        features, labels, weights, rejections = (
            decoded.features,
            decoded.labels(),
            decoded.weights(),
            decoded.rejections,
        )
        if surplus := _surplus_classes(shard.statistics, labels, weights, limits.classes):
            rejection = Rejection(
                "too_many_classes", f"a new label, past the limit of {limits.classes:,} (max_classes)"
            )
            rejections |= dict.fromkeys(decoded.rows[surplus].tolist(), rejection)
            weights[surplus] = 0
        shard.left_out += shard.statistics.learn(features, labels, weights, limits.features)
        shard.next_offset = records.next_offset
        return rejections


def _surplus_classes(statistics: Statistics, labels: Sequence[str], weights: Floats, limit: int) -> list[int]:
    """The events whose class comes past the limit, going by their order, so that any replay agrees."""
    known = statistics.classes
    if len(known) + sum(label not in known for label in set(labels)) <= limit:
        return []
    new = [row for row in np.flatnonzero(weights).tolist() if labels[row] not in known]
    admitted = set(list(dict.fromkeys(labels[row] for row in new))[: max(limit - len(known), 0)])
    return [row for row in new if labels[row] not in admitted]
