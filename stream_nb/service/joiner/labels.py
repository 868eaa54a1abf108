"""Reads a record of the labels topic, as `[label_fields]` says."""

from collections import Counter
from dataclasses import replace

from stream_nb.codec.mapping import Mapping
from stream_nb.codec.validation import Rejection, check, find_event, parse
from stream_nb.data.events import LateLabel
from stream_nb.settings.label_fields import STANDARD_LABELS, LabelFields

_NO_LABEL = 'set [label_fields] label to its field or, if every record means the same, value = "LABEL"'


class LabelReader:
    def __init__(self, fields: LabelFields) -> None:
        self._fields = fields
        self._mapping = None if fields == STANDARD_LABELS else Mapping(fields.as_fields(), labelled=True)
        # A wrong path of the id or the label makes dead letters. One of the timestamp would go unnoticed.
        self.unseen_path = fields.timestamp if "timestamp" in fields.model_fields_set else ""

    def read(self, value: bytes | None, warnings: Counter[str]) -> LateLabel | Rejection | None:
        """None for a record that is passed over."""
        record = find_event(value, self._mapping) if self._mapping else parse(value)
        if isinstance(record, Rejection) and record.advice:  # that advice is about `[fields]`
            return replace(record, advice='for unwrapped rows, set [label_fields] envelope = "connect"')
        if not isinstance(record, dict):
            return record
        if record.get("timestamp") is not None:
            self.unseen_path = ""
        if self._fields.value is not None:
            record["label"] = self._fields.value
        if not isinstance(result := check(record, LateLabel), Rejection):
            return result
        # An invalid timestamp is dropped and the label kept, or its event would wrongly get the default label.
        if not isinstance(result := check(record | {"timestamp": None}, LateLabel), Rejection):
            warnings['labels took their records\' times: their "timestamp" is not valid'] += 1
            return result
        if record.get("id") is None:
            return replace(result, advice="set [label_fields] id to the field that holds the event's id")
        return replace(result, advice=_NO_LABEL) if result.cause == "no_label" else result
