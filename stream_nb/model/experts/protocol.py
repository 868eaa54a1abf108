"""What the adaptive model asks of an expert. docs/architecture.md shows how to add one."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from stream_nb.data.arrays import Floats, Ints
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.data.values import Label
from stream_nb.model.kinds.readings import Readings
from stream_nb.model.likelihoods.combined import Likelihoods
from stream_nb.model.stacking import CLIP, RATE, START


class Piece(NamedTuple):
    """The name of a piece of evidence. The model learns one weight for each."""

    features: tuple[str, ...]  # that it is about; none if it is about the whole event
    aspect: str = ""  # tells apart an expert's pieces about the same features
    first_weight: float = START
    rate: float = RATE  # at which the weight is learned
    title: str = ""  # in explanations, which by default name the features. Pieces of one title are summed there.


class ExpertEvidence(NamedTuple):
    """An expert's pieces of evidence on a batch."""

    names: tuple[Piece, ...]
    rows: Ints  # the event that each piece belongs to
    columns: Ints  # each piece's position in `names`
    log_likelihoods: Floats  # (pieces, classes)

    @classmethod
    @lru_cache(4)
    def none(cls, classes: int) -> Self:
        return cls((), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, classes)))


class Prepared(NamedTuple):
    """An expert that is ready to score. Threads share it."""

    evidence: Callable[[Batch], ExpertEvidence]
    log_priors: Floats | None = None  # for each class, if the expert has evidence that depends on no feature
    clip: float = CLIP  # how far below its best class a piece may put another


class Expert(Protocol):
    """A statistic that can be merged and scaled, and the evidence derived from it. A new instance is empty."""

    @property
    def size(self) -> int:
        """Roughly how many entries the statistic holds."""

    def learn(self, events: LabelledBatch, readings: Readings) -> None:
        """Add the events. Their weights are already discounted for age, and may be 0.

        `readings` has the settings, and says how this shard, which has learned the events, would read each feature.
        """

    def scale(self, factor: float) -> None:
        """Multiply the weight of every event so far by `factor`."""

    def absorb(self, other: Self, factor: float, renames: Mapping[Label, Label | None]) -> None:
        """Add `other`'s events, times `factor`. A class in `renames` gets that label, or is left out if it is None."""

    def stored(self) -> Any:
        """The statistic, as data that MessagePack can encode."""

    def restore(self, stored: Any) -> None:
        """Fill an empty expert from what `stored` gave. Raise ValueError if the data is impossible."""

    def prepare(self, labels: list[Label], textbook: Likelihoods) -> Prepared:
        """Derive tables for scoring, once per model state. `textbook` is the plain model, with its feature readings."""


def renamed_classes(labels: Iterable[Label], renames: Mapping[Label, Label | None]) -> tuple[list[int], list[Label]]:
    """For `absorb`: the positions of the classes that are kept, and their new labels."""
    kept = {i: new for i, label in enumerate(labels) if (new := renames.get(label, label)) is not None}
    return list(kept), list(kept.values())


@lru_cache(16)
def first_names(kept: tuple[str, ...], more: tuple[str, ...], most: int) -> tuple[str, ...]:
    """For an expert that can afford only some features: the first of all those seen, in the order of a fixed hash.

    Shards thus agree without talking, and a feature that the merged model keeps was kept by every shard that saw it.
    """
    names = tuple({*kept, *more})
    return tuple(name for _, name in sorted(zip(name_keys(names).tolist(), names, strict=True))[:most])


@lru_cache(16)
def name_keys(names: tuple[str, ...]) -> Ints:
    """A hash of each feature's name, which is the same in every shard. It is part of the model format."""
    return np.array([zlib.crc32(name.encode(errors="replace")) for name in names], np.int64)
