"""The promises, checked through librdkafka, json and numpy alone."""

import json
from collections import Counter, defaultdict

import numpy as np

from stream_nb.validate.compare import compare_statistics
from tests.faults.rig import LETTERS, NAME, TOPICS
from tests.support.commands import cli


def split(records):
    """The events, and where the other records are."""
    events = [json.loads(record.value()) for record in records if record.value().startswith(b"{")]
    return events, [(r.topic(), r.partition(), r.offset()) for r in records if not r.value().startswith(b"{")]


def check(rig):
    letters = Counter((d["topic"], d["partition"], d["offset"]) for d in rig.peer.read_json(LETTERS))

    events, bad = split(rig.peer.read(TOPICS["learn"]))
    columns = defaultdict(list)
    for event in events:
        for name, value in event["features"].items():
            columns[name, event["label"]].append(value)
    classes = Counter(event["label"] for event in events)
    curves = {key: (len(values), np.mean(values), np.var(values)) for key, values in columns.items()}
    model = cli("model", "--json", "-b", rig.address, "--name", NAME).json
    assert model["classes"] == classes
    for subject, outcome, detail in compare_statistics(model, classes, curves):
        assert outcome == "passed", f"{subject}: {detail}"
    assert {origin for origin in letters if origin[0] == TOPICS["learn"]} == set(bad)  # a learner's may repeat

    asked, bad = split(rig.peer.read(TOPICS["score"]))
    answered = Counter(prediction["id"] for prediction in rig.peer.read_json(f"{NAME}.predictions"))
    expected = Counter(event["id"] for event in asked)
    assert (dict(expected - answered), dict(answered - expected)) == ({}, {}), "predictions lost, and doubled"
    assert {origin: count for origin, count in letters.items() if origin[0] == TOPICS["score"]} == Counter(bad)
    assert min(len(events), len(asked), len(bad)) > 0
    joined = f"; {rig.late.check(rig.peer)}" if "join" in rig.members else ""
    return f"{len(events):,} events learned and {len(asked):,} scored, each exactly once{joined}"
