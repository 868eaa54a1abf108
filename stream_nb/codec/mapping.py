"""Finding an event in a parsed record, as the `[fields]` settings say."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from stream_nb.codec.envelope import ROW, Envelope
from stream_nb.data.events import MAX_NAME_LENGTH
from stream_nb.data.values import MAX_EVENT_FEATURES, children
from stream_nb.settings.fields import FLAT, Fields, choices, is_among

_LONGEST_PATH = 4 * MAX_NAME_LENGTH


class Place(NamedTuple):
    """What the value at a dotted name is to an event."""

    name: str = ""
    parts: tuple[str, ...] = ()  # any of "id", "label", "weight", "timestamp" and "features"
    feature: str | None = None
    descend: bool = False  # whether any value inside it is used
    prefix: str = ""  # of the names inside it


ROOT = Place(parts=("record",), descend=True)


class Mapping:
    def __init__(self, fields: Fields, labelled: bool, keep: tuple[str, ...] = ()) -> None:
        self.fields, self.labelled = fields, labelled
        self.envelope = Envelope(fields, labelled)
        row = ROW if fields.envelope == "debezium" else ""
        self._root = row if fields.features == FLAT else f"{row}{fields.features}."
        self.place_of_features = self._root.removesuffix(".")
        parts = {part: getattr(fields, part) for part in ("id", "label", "weight", "timestamp")}
        self.paths = {part: row + path for part, path in parts.items() if path}
        if self._root:
            self.paths["features"] = self.place_of_features
        where = fields.learn_where if labelled else fields.score_where
        self.conditions = {row + path: wanted for path, wanted in choices(where).items()}
        self._not_features = {*self.paths.values(), *(row + path for path in fields.learn_where | fields.score_where)}
        self.kept = {self._root + name: name for name in keep}  # by path
        self._remembered = lru_cache(1 << 16)(self.inside)

    def event(self, record: dict[str, Any]) -> dict[str, Any] | None:
        """The event in the standard shape with flat features, not yet validated; None if it is filtered out."""
        opened = self.envelope.open(record)
        return self.find(opened) if isinstance(opened, dict) else None

    def find(self, opened: dict[str, Any]) -> dict[str, Any] | None:
        """Like `event`, for a record that has been taken out of its envelope."""
        features: dict[str, Any] = {}
        event: dict[str, Any] = {} if self._root else {"features": features}
        if self.kept:
            event["kept"] = dict.fromkeys(self.kept.values())
        met = 0
        for place, value in self._walk(opened, ROOT):
            if len(features) > MAX_EVENT_FEATURES:
                break
            nests = place.descend and isinstance(value, dict | list) and children(value) is not None
            if place.feature is not None and not nests:
                features[place.feature] = value
            for part in place.parts:
                event[part] = features if part == "features" and isinstance(value, dict) else value
            if place.name in self.kept:
                event["kept"][self.kept[place.name]] = value
            if place.name in self.conditions:
                met += is_among(value, self.conditions[place.name])
        if met < len(self.conditions) or (self.fields.mixed and (event.get("label") is not None) != self.labelled):
            return None
        return event

    def record(self, event: dict[str, Any]) -> dict[str, Any]:
        """The inverse of `event`: a record that holds the event. Its keys are whole dotted paths."""
        record: dict[str, Any] = {name: wanted[0] for name, wanted in self.conditions.items()}
        record |= {path: event[part] for part, path in self.paths.items() if event.get(part) is not None}
        record |= {} if self._root else event["features"]
        return self.envelope.wrap(record)

    def _walk(self, node: Any, parent: Place) -> Iterator[tuple[Place, Any]]:
        """The values in a node, parents first, without descending into unused containers."""
        for key, value in children(node) or ():
            place = (self.inside if isinstance(key, str) and len(key) > _LONGEST_PATH else self._remembered)(
                parent, key
            )
            yield place, value
            if place.descend and isinstance(value, dict | list):
                yield from self._walk(value, place)

    def inside(self, parent: Place, key: str | int) -> Place:
        """The place of a key or an index inside `parent`."""
        if len(name := f"{parent.prefix}{key}") > _LONGEST_PATH:  # too long for a feature, whatever it holds
            return Place(feature=name[: MAX_NAME_LENGTH + 1] if name.startswith(self._root) else None)
        return self._place(name)

    def _place(self, name: str) -> Place:
        parts = tuple(part for part, path in self.paths.items() if path == name)
        feature = (
            name.removeprefix(self._root) if name.startswith(self._root) and name not in self._not_features else None
        )
        wanted = [*self.paths.values(), *self.conditions, *self.kept, *(self._root + p for p in self.fields.use)]
        if feature is not None and (
            _within(feature, self.fields.ignore) or not _within(feature, self.fields.use or (feature,))
        ):
            feature = None
        descend = feature is not None or "features" in parts or any(path.startswith(f"{name}.") for path in wanted)
        return Place(name, parts, feature, descend, f"{name}.")


def _within(name: str, paths: tuple[str, ...]) -> bool:
    return any(name == path or name.startswith(f"{path}.") for path in paths)
