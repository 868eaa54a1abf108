import random
from contextlib import closing
from itertools import pairwise

import confluent_kafka as ck
import numpy as np
import pytest

from stream_nb.data.records import Messages
from stream_nb.data.text import Documents
from stream_nb.devtools.demo.sending import send
from stream_nb.model.experts import class_counts
from stream_nb.model.experts.protocol import name_keys
from stream_nb.model.kinds.conform import BothWays
from stream_nb.model.likelihoods import discrete, gaussian
from stream_nb.model.settings import ModelSettings
from stream_nb.model.stats import statistics
from stream_nb.service import Service
from stream_nb.service.snapshots.index import SnapshotIndex
from stream_nb.settings import Settings
from stream_nb.validate import validate
from tests.support.commands import cli
from tests.support.data import blobs

KINDS = {"f1": "kernel", "f2": "binned", "code": "categorical", "junk": "ignore"}
KINDS |= {"body": "text", "title": "bernoulli", "tags": "complement"}
HOUR_MS = 3_600_000


def configured(service, limits=(), **model):
    return Service(Settings(model=ModelSettings(**model), **dict(limits)), service.connect)


def mixed(count=150):
    events, rng = blobs(count), random.Random(0)
    for i, event in enumerate(events):
        c = int(event["label"][1])
        words = [f"w{rng.randrange(12) + 3 * c}" for _ in range(12)]
        event["features"] |= {"code": rng.randrange(3) + c, "junk": i, "flag": rng.random() < c / 3, "uid": f"u{i}"}
        event["features"] |= {"body": " ".join(words[:4]), "title": " ".join(words[4:9]), "tags": words[9:]}
        event["features"] |= {"note": " ".join(words) + " 안돼요!", "rare": None if c == 0 else words[0]}
    return events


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
    chunks = SnapshotIndex().write(shard, "damaged", 1 << 20)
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


@pytest.mark.parametrize(("factor", "outcome"), [(1, "passed"), (1 + 1e-5, "failed")])
def test_an_adaptive_model_s_covariances_are_compared(in_memory, factor, outcome):
    def nudge(shard):
        shard.state.experts["covariances"].moments[0, 3, 1, 0] *= factor

    events = [event | {"weight": 1 + i % 3} for i, event in enumerate(blobs(300))]
    for i, event in enumerate(events):
        event["features"] |= {"large": 1e9 + i % 17, "constant": 0.1, "sparse": None if i % 3 else i % 7}
    service = learned(configured(in_memory, adaptive=True), events)
    republish(service, nudge)
    assert outcomes(service)["covariances", "batch refit"] == outcome


EXPERT_KINDS = KINDS | {"customer": "key"}
COUNTED = ("cells", "pairs of categories", "key records", "words", "word pairs", "character runs")


def for_experts(count):
    events = [event | {"weight": 1 + i % 3} for i, event in enumerate(mixed(count))]
    for i, event in enumerate(events):
        event["features"] |= {"customer": i % 41, "growing": (-1.03) ** i * (i % 5), "mcc": str(5411 + i % 3)}
    return events


def expert_checks(service):
    checks = validate(service.connect(), service.settings).checks
    return {c.subject.removeprefix("experts' "): c for c in checks if c.subject.startswith("experts'")}


@pytest.mark.parametrize("half_life", [None, "1h"])
def test_the_experts_counts_pass_whatever_the_partitions_and_batches(in_memory, half_life):
    service = configured(in_memory, features=EXPERT_KINDS, adaptive=True, half_life=half_life)
    events = aged(for_experts(400), HOUR_MS // 8)
    for first, stop in pairwise([0, 1, 7, 60, 400]):
        learned(service, events[first:stop])
    assert sum(shard.state.events > 0 for shard in service.published().shards.values()) > 1
    assert {name: c.outcome for name, c in expert_checks(service).items()} == dict.fromkeys(COUNTED, "passed")


def first_integer(*names, part=0):
    hashes = name_keys(names).tolist()
    return -1 - (hashes[0] << 31 ^ hashes[1]) if len(names) == 2 else 8 * hashes[0] + part if part else hashes[0]


@pytest.mark.parametrize(
    ("subject", "expert", "first", "step"),
    [
        ("cells", "cells", 0, -1),
        ("cells", "cells", first_integer("growing", part=1), -1),
        ("cells", "cells", first_integer("code", part=4), 1),
        ("cells", "cells", first_integer("flag", part=4), -1),
        ("pairs of categories", "cells", first_integer("code", "flag"), 1),
        ("key records", "key records", first_integer("customer", part=4), -1),
        ("words", "words", first_integer("tags"), 1),
        ("word pairs", "word pairs", first_integer("note"), -1),
        ("character runs", "character runs", first_integer("body"), -1),
    ],
)
def test_an_expert_s_count_that_is_one_off_fails(in_memory, subject, expert, first, step):
    def nudge(shard):
        cells, weights = shard.state.experts[expert].table.items()
        row = np.flatnonzero(cells[:, 0] == first)[0]
        weights[row, weights[row].argmax()] += step

    service = learned(configured(in_memory, features=EXPERT_KINDS, adaptive=True), for_experts(60))
    republish(service, nudge)
    assert [name for name, check in expert_checks(service).items() if check.outcome != "passed"] == [subject]
    assert expert_checks(service)[subject].outcome == "failed"


def test_an_expert_past_its_cap_is_not_compared_unless_a_count_is_too_high(in_memory, monkeypatch):
    def inflate(shard):
        shard.state.experts["words"].table.items()[1][0] += 1e6

    monkeypatch.setattr(class_counts, "MAX_CELLS", 16)
    service = learned(configured(in_memory, features=EXPERT_KINDS, adaptive=True), for_experts(100))
    checks = expert_checks(service)
    assert {name: check.outcome for name, check in checks.items()} == dict.fromkeys(COUNTED, "not compared")
    assert all("passed its cap" in check.detail for check in checks.values())
    republish(service, inflate)
    assert expert_checks(service)["words"].outcome == "failed"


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


def test_every_kind_is_compared_or_said_to_have_no_reference(in_memory):
    service = learned(configured(in_memory, features=KINDS, alpha=0.5), mixed())
    checks = validate(service.connect(), in_memory.settings).checks  # the kinds come with the model
    assert {check.subject: check.detail.split()[-1] for check in checks if check.outcome != "passed"} == {
        "posteriors (kernel)": "'f1'",
        "posteriors (binned)": "'f2'",
        "posteriors (identifier)": "'uid'",
    }
    peers = {
        f"{peer} {kind}NB" for peer in ("river", "scikit-learn") for kind in ("Multinomial", "Bernoulli", "Complement")
    }
    peers |= {"scikit-learn CategoricalNB", "river", "batch refit"}
    assert {check.reference for check in checks if check.subject.endswith("posteriors")} == peers


@pytest.mark.parametrize(("counts", "subject"), [("categories", "category"), ("words", "word"), ("bins", "bin")])
def test_a_count_that_is_one_off_fails(in_memory, counts, subject):
    def nudge(shard):
        getattr(shard.statistics, counts).weights.values[0, 0] += 1

    service = learned(configured(in_memory, features=KINDS), mixed(30))
    republish(service, nudge)
    assert outcomes(service)[f"{subject} counts", "direct count"] == "failed"


def test_a_wrong_formula_for_text_fails(in_memory, monkeypatch):
    monkeypatch.setattr(discrete.Complement, "token_logs", discrete.Multinomial.token_logs)
    found = outcomes(learned(configured(in_memory, features=KINDS), mixed(30)))
    assert [key[1] for key in found if found[key] == "failed"] == ["scikit-learn ComplementNB", "river ComplementNB"]


def test_counts_past_the_cap_are_compared_but_not_their_posteriors(in_memory, monkeypatch):
    monkeypatch.setattr(statistics, "MAX_WORDS", 8)
    events = [event | {"features": {"body": event["features"]["body"]}} for event in mixed(30)]
    assert outcomes(learned(configured(in_memory, features=KINDS), events)) == {
        ("counts", "direct count"): "passed",
        ("word counts", "direct count"): "passed",
        ("posteriors (past the cap)", "nothing"): "not compared",
    }


def test_the_replay_admits_what_the_learner_admits(in_memory):
    events = [event | {"weight": 0.5 + i % 3} for i, event in enumerate(blobs(90))]
    for i, event in enumerate(events):
        event["features"] |= {"f0": str(event["features"]["f0"]), "a": "u" if i % 2 else i, "b": i, "z": i}
        if i % 7 == 0:
            event["features"]["f0"], event["label"] = "many", "never learned"
    service = configured(in_memory, {"max_features": 4}, features={"f0": "gaussian", "b": "ignore"})
    found = outcomes(learned(service, events))
    assert set(service.published().model.summary()["features"]) == {"a", "f0", "f1", "f2"}
    assert found["means", "batch refit"] == found["categorical posteriors", "scikit-learn CategoricalNB"] == "passed"
    assert "failed" not in found.values()


def aged(events, step_ms):
    return [event | {"timestamp": 1_600_000_000_000 + i * step_ms} for i, event in enumerate(events)]


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_model_that_forgets_is_held_against_decayed_weights(in_memory, adaptive):
    service = configured(in_memory, features=KINDS, half_life="1h", adaptive=adaptive)
    found = outcomes(learned(service, aged(mixed(60), HOUR_MS // 10)))
    assert found["everything", "river"] == "not compared"
    assert found["posteriors", "batch refit"] == found["text posteriors", "scikit-learn MultinomialNB"] == "passed"
    assert "failed" not in found.values()


def test_what_has_faded_away_is_not_missed(in_memory):
    events = aged(mixed(90), HOUR_MS)
    events[0] |= {"label": "long gone", "timestamp": 0}
    service = learned(configured(in_memory, features=KINDS, half_life="1h"), events)
    found = outcomes(service)
    assert "long gone" not in service.published().model.classes
    assert found["means", "batch refit"] == found["word counts", "direct count"] == "passed"
    assert "failed" not in found.values()


def test_a_half_life_in_events_is_not_compared(in_memory):
    assert list(outcomes(learned(configured(in_memory, half_life=50), blobs(30))).values()) == ["not compared"]


def test_it_says_when_the_history_is_gone(service, peer, flags):
    learned(service, blobs(100))
    [deleted] = peer.admin.delete_records([ck.TopicPartition(service.settings.labelled_topic, 0, 5)]).values()
    deleted.result()
    assert "no longer holds the whole history" in cli("validate", *flags).failure


def test_what_is_counted_both_ways_or_cut_passes_and_what_scoring_leaves_out_is_said(in_memory, monkeypatch):
    monkeypatch.setattr(statistics, "MAX_CATEGORIES", 40)
    events = mixed(400)
    for i, event in enumerate(events):
        given = event["features"]
        given |= {"f1": str(given["f1"]), "shop_id": given["code"], "mcc": str(5411 + given["code"]), "row": i}
        given |= {"hits": given["code"] * 1500, "misses": i % 3}
    events[5]["features"] |= {"f0": -9999, "note": "error at line " * 1000}
    service = learned(configured(in_memory, features={"hits": "counts", "misses": "counts"}), events)
    report = validate(service.connect(), service.settings)
    assert [check for check in report.checks if check.outcome == "failed"] == []
    passed = {check.subject for check in report.checks if check.outcome == "passed"}
    assert passed >= {
        "variances",
        "posteriors",
        "category counts",
        "word counts",
        "sums of counts",
        "counts posteriors",
    }
    assert all(any(word in message for message in report.left_out) for word in ("stray", "'row'", "2,000 words"))


def test_events_that_format_2_counted_are_replayed_by_its_rules(in_memory, monkeypatch):
    events = [
        event | {"features": {"x": str(event["features"]["f0"]), "shop_id": i % 3}} for i, event in enumerate(blobs(60))
    ]
    with monkeypatch.context() as then:
        then.setattr(statistics, "both_ways", lambda batch, _: BothWays(batch))
        then.setattr(Documents, "shapes", property(lambda self: np.zeros(len(self.values), np.int64)))
        service = learned(Service(Settings(partitions=1), in_memory.connect), events)
    republish(service, lambda shard: setattr(shard, "upgraded_at", None))  # as its snapshots decode
    found = outcomes(learned(service, events))
    assert "failed" not in found.values()
    assert found["means", "river"] == found["word counts", "direct count"] == "passed"
