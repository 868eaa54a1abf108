"""The byte format of models and snapshots: data only, versioned and checksummed.

4 bytes  magic number, which says what kind of content follows
2 bytes  format version, big-endian
4 bytes  CRC-32 of the version and the body, big-endian
body     MessagePack in one Zstandard frame, with arrays as little-endian bytes
"""

import struct
import zlib
from collections.abc import Iterable
from compression import zstd
from dataclasses import asdict
from typing import Annotated, Any, Self

import msgspec

from stream_nb.data.values import Label
from stream_nb.model.experts import EXPERTS, LONGEST
from stream_nb.model.score_counts import ScoreCounts
from stream_nb.model.settings import ModelSettings
from stream_nb.model.stacking import WeightName, prior_name
from stream_nb.model.state import State
from stream_nb.model.stats.stored import Damaged, StoredStatistics, array_bytes, floats_of, require

FORMAT_VERSION = 3
_MODEL_MAGIC = b"SNBM"
_FORMAT_2_MEMORIES = (LONGEST, "1000 events", "100 events", "20 events")
_STORED_NAMES = {"bias_classes": "trusted_classes", "weight_features": "trusted_features"}
_HEADER = struct.Struct(">4sHI")


class NewerFormat(ValueError):
    """A later release wrote these bytes."""


def seal(magic: bytes, content: object, version: int = FORMAT_VERSION) -> bytes:
    body = zstd.compress(msgspec.msgpack.encode(content), 1)
    return _HEADER.pack(magic, version, zlib.crc32(body, version)) + body


def unseal[T](magic: bytes, data: bytes, content: type[T]) -> T:
    if len(data) < _HEADER.size or data[:4] != magic:
        raise Damaged("it does not begin with stream-nb's header")
    _, version, checksum = _HEADER.unpack_from(data)
    body = data[_HEADER.size :]
    if zlib.crc32(body, version) != checksum:
        raise Damaged("its checksum does not match")
    if version > FORMAT_VERSION:
        raise NewerFormat(f"it has format {version} and this release reads up to {FORMAT_VERSION}: upgrade stream-nb")
    try:
        return msgspec.msgpack.decode(zstd.decompress(body), type=content)
    except (zstd.ZstdError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Damaged(f"its content is unreadable ({error})") from None


class StoredDynamics(msgspec.Struct, omit_defaults=True, rename=_STORED_NAMES):
    """All of a State except its main statistics."""

    events: Annotated[int, msgspec.Meta(ge=0)] = 0
    tick: Annotated[float, msgspec.Meta(ge=0, le=1e300)] = 0.0
    time_ms: Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)] = 0.0
    experts: dict[str, Any] = {}
    weight_names: list[WeightName] = []
    bias_classes: list[Label] = []
    weights: bytes = b""  # float64 (names, 2)
    biases: bytes = b""  # float64 (classes, 2)
    graded: ScoreCounts = msgspec.field(default_factory=ScoreCounts)
    memories: list[Any] = []  # format 2 only: the short memories, in place of `experts`
    weight_features: list[str] = []  # format 2 only: `weights` was (priors + these features, 2, memories)

    @classmethod
    def of(cls, state: State) -> Self:
        experts, stacking = {name: expert.stored() for name, expert in state.experts.items()}, state.stacking
        parameters = [*stacking.names], [*stacking.classes], array_bytes(stacking.weights), array_bytes(stacking.biases)
        return cls(state.events, state.tick, state.time_ms, experts, *parameters, state.graded)

    def restore(self, statistics: StoredStatistics) -> State:
        """An expert that was not stored starts empty."""
        if self.memories or (self.weights and not self.weight_names):
            self._upgrade()
        state = State(statistics.restore(), self.events, self.tick, self.time_ms, graded=self.graded)
        for name in (name for name in EXPERTS if name in self.experts):
            state.experts[name] = EXPERTS[name][0]()
            try:
                state.experts[name].restore(self.experts[name])
            except ValueError as error:
                raise Damaged(f"its expert {name!r} is unreadable ({error})") from None
        stacking = state.stacking
        stacking.names.add(self.weight_names)
        stacking.classes.add(self.bias_classes)
        stacking.weights, stacking.biases = floats_of(self.weights, 2), floats_of(self.biases, 2)
        require((len(stacking.weights), len(stacking.biases)) == (len(stacking.names), len(stacking.classes)), "weight")
        return state

    def _upgrade(self) -> None:
        memories = _FORMAT_2_MEMORIES
        self.experts = dict(zip(memories[1:], self.memories, strict=False))
        if self.bias_classes:
            of_features = ((memory, feature) for feature in self.weight_features for memory in memories)
            self.weight_names = [*map(prior_name, memories), *of_features]
            weights = floats_of(self.weights, 2 * len(memories)).reshape(-1, 2, len(memories))
            self.weights = array_bytes(weights.transpose(0, 2, 1))


class _StoredModel(msgspec.Struct):
    settings: dict[str, Any]
    statistics: StoredStatistics
    dynamics: StoredDynamics = msgspec.field(default_factory=StoredDynamics)
    skips: list[str] = []  # the digests of the skips that all of it was learned under


def model_bytes(settings: ModelSettings, state: State, skips: Iterable[str] = ()) -> bytes:
    statistics = StoredStatistics.of(state.statistics, "model")
    return seal(_MODEL_MAGIC, _StoredModel(asdict(settings), statistics, StoredDynamics.of(state), sorted(skips)))


def applied_skips(data: bytes) -> set[str]:
    return set(unseal(_MODEL_MAGIC, data, _StoredModel).skips)


def open_model(data: bytes) -> tuple[ModelSettings, State]:
    try:
        stored = unseal(_MODEL_MAGIC, data, _StoredModel)
        return ModelSettings(**stored.settings), stored.dynamics.restore(stored.statistics)
    except (ValueError, TypeError) as error:
        raise ValueError(f"cannot open the model: {error}") from None
