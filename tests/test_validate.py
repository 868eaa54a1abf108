from contextlib import closing

import confluent_kafka as ck
import pytest

from stream_nb.demo import send
from stream_nb.ledger import Ledger
from stream_nb.model.likelihoods import gaussian
from stream_nb.records import Messages
from stream_nb.validate import validate
from tests.support.commands import cli
from tests.support.data import blobs


def learned(service, events):
    send(service, service.settings.labelled_topic, events)
    service.learn(drain=True)
    return service


def outcomes(service):
    report = validate(service.connect(), service.settings)
    return {(check.subject, check.reference): check.outcome for check in report.checks}


def republish(service, change=lambda shard: None, garble=lambda value: value):
    """Put a changed snapshot of partition 0 on top, one dead letter further on."""
    settings, shard = service.settings, service.published().shards[0]
    change(shard)
    shard.next_offset += 1
    chunks = Ledger().write(shard, "damaged", 1 << 20)
    with closing(service.connect()) as transport:
        writer = transport.writer()
        writer.send(settings.labelled_topic, 0, Messages.of([(None, b"oops")]))
        writer.send(settings.model_topic, 0, Messages.of([(chunks.keys.item(0), garble(chunks.values.item(0)))]))
        writer.flush()


def test_a_sound_model_passes_every_check(in_memory):
    republish(learned(in_memory, blobs(300)))
    found = outcomes(in_memory)
    assert (len(found), set(found.values())) == (8, {"passed"})


@pytest.mark.parametrize(("column", "subject"), [(0, "counts"), (1, "means"), (2, "variances")])
def test_statistics_that_are_slightly_off_fail(in_memory, column, subject):
    def nudge(shard):
        shard.statistics.moments.table.values[0, column] *= 1 + 1e-5

    republish(learned(in_memory, blobs(300)), nudge)
    found = outcomes(in_memory)
    assert found[subject, "river"] == found[subject, "batch refit"] == "failed"


def test_a_wrong_scoring_formula_fails(in_memory, monkeypatch):
    monkeypatch.setattr(gaussian, "RIVER_FLOOR", 1e-3)
    found = outcomes(learned(in_memory, blobs(300)))
    assert (found["posteriors", "river"], found["posteriors", "batch refit"]) == ("failed", "passed")


def test_a_damaged_snapshot_fails_the_command(service, flags):
    republish(learned(service, blobs(100)), garble=lambda value: value[:-1] + bytes([value[-1] ^ 1]))
    result = cli("validate", *flags)
    assert result.code == 1
    assert "partition 0" in result.failure
    assert "damaged" in result.failure


def test_what_a_reference_cannot_express_is_not_compared(in_memory):
    events = [event | {"weight": i % 3} for i, event in enumerate(blobs(300))]
    events[1]["features"]["f0"] = None
    found = outcomes(learned(in_memory, events))
    assert found.pop(("everything", "river")) == found.pop(("posteriors", "batch refit")) == "not compared"
    assert list(found.values()) == ["passed"] * 3


def test_awkward_but_correct_models_do_not_fail(in_memory):
    events = blobs(3000)
    for i, event in enumerate(events):
        event["features"] |= {"constant": 0.1, "clock": 1.7e12 + event["features"]["f0"], "centred": (-1) ** i * 0.1}
    found = outcomes(learned(in_memory, events))
    assert [outcome for (subject, _), outcome in found.items() if subject != "posteriors"] == ["passed"] * 6
    assert "failed" not in found.values()


def test_the_features_on_which_scorings_differ_are_named(in_memory):
    events = blobs(300)
    for i, event in enumerate(events):
        event["features"]["stuck"] = 0 if event["label"] == "c0" else i % 2
    report = validate(learned(in_memory, events).connect(), in_memory.settings)
    assert [difference.features[0] for difference in report.differences] == ["stuck", "stuck"]


def test_it_says_when_the_history_is_gone(service, peer, flags):
    learned(service, blobs(100))
    [deleted] = peer.admin.delete_records([ck.TopicPartition(service.settings.labelled_topic, 0, 5)]).values()
    deleted.result()
    assert "no longer holds the whole history" in cli("validate", *flags).failure
