"""Labels in a shape of their own."""

import pytest

from stream_nb.client import Client
from stream_nb.errors import Refusal
from stream_nb.settings import Settings
from tests.service.joiner.rig import at

ROW = {"payment": {"id": 7}, "kind": "fraud", "opened": at(1), "mail": "a@example.com"}
PATHS = {"id": "payment.id", "timestamp": "opened", "where": {"kind": "fraud"}}
WRAPPERS = {
    None: lambda row: row,
    "connect": lambda row: {"schema": None, "payload": row},
    "debezium": lambda row: {"op": "c", "before": None, "after": row},
}


@pytest.mark.parametrize("envelope", WRAPPERS)
@pytest.mark.parametrize("label", [{"value": "fraud"}, {"label": "kind"}], ids=["value", "path"])
def test_chargebacks_label_their_payments_and_other_records_are_passed_over(rig, envelope, label):
    rig.event(0, 7)
    rig.event(0, 8)
    for row in (ROW, ROW | {"payment": {"id": 8}, "kind": "refund"}, ROW | {"payment": None}):
        rig.send("labels", 2, WRAPPERS[envelope](row))
    if envelope == "debezium":
        rig.send("labels", 2, {"op": "d", "before": ROW, "after": None})
        rig.send("labels", 2, None)
    rig.event(11, 9)
    found = rig.drain(default_label="ok", label_fields=PATHS | label | {"envelope": envelope})
    assert found == [(7, "fraud"), (8, "ok")]
    [letter] = rig.read("dead-letters")
    assert "[label_fields] id" in letter["reason"]


def test_the_client_writes_no_standard_label_among_custom_ones(rig):
    with Client(Settings(label_fields={"value": "fraud"}), connect=rig.connect) as client:
        with pytest.raises(Refusal, match="label_fields"):
            client.send_label("a", "ok")
        client.send_labelled({"x": 1}, "ok")
    assert (rig.read("labels"), len(rig.read("labelled"))) == ([], 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"id": ""}, "label_fields: id needs the path"),
        ({"label": ""}, "set value"),
        ({"label": "verdict", "value": "fraud"}, "remove one"),
        ({"ids": "x"}, "no setting label_fields.ids: did you mean id"),
    ],
)
def test_bad_label_fields_are_named(table, message):
    with pytest.raises(Refusal, match=message):
        Settings.load(label_fields=table)
