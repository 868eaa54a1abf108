"""Finding an event in a parsed record, as the `[fields]` settings say."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from stream_nb.events import MAX_NAME_LENGTH
from stream_nb.fields import FLAT, Fields
from stream_nb.model.values import children

_LONGEST_PATH = 4 * MAX_NAME_LENGTH
_ROW_CHANGES = ("c", "r", "u")  # Debezium's create, snapshot read and update

Path = tuple[str | int, ...]


class Place(NamedTuple):
    """What a dotted name means."""

    name: str = ""
    parts: tuple[str, ...] = ()  # of the event: id, label, weight, timestamp; or features, for the object of them
    wanted: tuple[Any, ...] = ()  # the values that a filter lets through
    feature: str | None = None
    leads_on: bool = False  # whether anything inside it matters


class Mapping:
    def __init__(self, fields: Fields, labelled: bool) -> None:
        self.fields, self.labelled = fields, labelled
        row = "after." if fields.envelope == "debezium" else ""
        self._root = row if fields.features == FLAT else f"{row}{fields.features}."
        self._parts = {
            part: row + path for part in ("id", "label", "weight", "timestamp") if (path := getattr(fields, part))
        }
        self.place_of_features, self.place_of_label = self._root.removesuffix("."), self._parts["label"]
        if self._root:
            self._parts["features"] = self.place_of_features
        self.conditions = {
            row + path: (value,) for path, value in (fields.learn_where if labelled else fields.score_where).items()
        }
        self._not_features = {*self._parts.values(), *(row + path for path in fields.learn_where | fields.score_where)}
        if fields.envelope == "debezium":
            self.conditions["op"] = _ROW_CHANGES  # type: ignore[assignment]
        self.place = lru_cache(1 << 16)(self._place)

    def event(self, record: dict[str, Any]) -> dict[str, Any] | None:
        """The event in the standard shape with flat features, yet to be checked; None if it is not for this reader."""
        features: dict[str, Any] = {}
        event: dict[str, Any] = {} if self._root else {"features": features}
        met = 0
        for _, place, value in self.walk(record):
            if place.feature is not None and (not isinstance(value, dict | list) or children(value) is None):
                features[place.feature] = value
            for part in place.parts:
                event[part] = features if part == "features" and isinstance(value, dict) else value
            if place.wanted:
                met += any(value == wanted and type(value) is type(wanted) for wanted in place.wanted)
        if met < len(self.conditions) or (self.fields.mixed and (event.get("label") is not None) != self.labelled):
            return None
        return event

    def record(self, event: dict[str, Any]) -> dict[str, Any]:
        """A record in which `event` finds this again. Its keys are whole dotted paths."""
        record: dict[str, Any] = {name: wanted[0] for name, wanted in self.conditions.items()}
        record |= {path: event[part] for part, path in self._parts.items() if event.get(part) is not None}
        record |= {} if self._root else event["features"]
        return {"payload": record} if self.fields.envelope else record

    def walk(self, node: Any, path: Path = (), prefix: str = "") -> Iterator[tuple[Path, Place, Any]]:
        """Every value that is not inside one that does not matter, parents first."""
        for key, value in children(node) or ():
            name = f"{prefix}{key}"
            if self.fields.envelope and not path and key == "payload":  # converters wrap records only if told to
                place, inner = Place(leads_on=True), ""
            elif self.fields.envelope and not path and key == "schema":
                place = Place()
            elif len(name) > _LONGEST_PATH:  # not worth remembering, and too long for a feature whatever it holds
                place, value = Place(feature=name[: MAX_NAME_LENGTH + 1] if name.startswith(self._root) else None), None
            else:
                place, inner = self.place(name), f"{name}."
            yield (*path, key), place, value
            if place.leads_on and isinstance(value, dict | list):
                yield from self.walk(value, (*path, key), inner)

    def _place(self, name: str) -> Place:
        parts = tuple(part for part, path in self._parts.items() if path == name)
        feature = (
            name.removeprefix(self._root) if name.startswith(self._root) and name not in self._not_features else None
        )
        awaited = [*self._parts.values(), *self.conditions, *(self._root + path for path in self.fields.use)]
        if feature is not None and (
            _within(feature, self.fields.ignore) or not _within(feature, self.fields.use or (feature,))
        ):
            feature = None
        leads_on = feature is not None or "features" in parts or any(path.startswith(f"{name}.") for path in awaited)
        return Place(name, parts, self.conditions.get(name, ()), feature, leads_on)


def _within(name: str, paths: tuple[str, ...]) -> bool:
    return any(name == path or name.startswith(f"{path}.") for path in paths)
