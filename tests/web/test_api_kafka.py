"""The server on a real broker."""

import json
import uuid
from contextlib import ExitStack
from itertools import islice

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from stream_nb.errors import Interruption
from stream_nb.service import Service
from stream_nb.settings import Settings
from stream_nb.web.live import Live
from tests.support.data import blobs
from tests.support.peer import Peer, wait_until


def mixed(count, seed):
    events = blobs(count, seed)
    for i, event in enumerate(events):
        more = {"colour": f"{event['label']}-{i % 2}" if i % 5 else "grey", "f1": None if i % 7 == 0 else i / 50}
        event["features"] |= more
    return events


@pytest.fixture(scope="module")
def served(bootstrap, serving, teach):
    service = Service(Settings(bootstrap_servers=bootstrap, name=f"test-{uuid.uuid4().hex[:12]}", partitions=2))
    with serving(service) as client:
        teach(client, service, mixed(200, seed=0))
        yield service, client


def test_predict_equals_the_prediction_topic(served, bootstrap):
    service, client = served
    events = [{"id": f"asked-{i}", "features": event["features"]} for i, event in enumerate(mixed(150, seed=1))]
    with client.stream("GET", "/predictions") as stream:
        assert client.post("/events", json=events).json()["unlabelled"] == len(events)
        service.score(drain=True)
        lines = (line for line in stream.iter_lines() if line.startswith('data: {"id":"asked-'))
        streamed = [json.loads(line.removeprefix("data: ")) for line in islice(lines, len(events))]
    topic = {each["id"]: each for each in Peer(bootstrap).read_json(service.settings.predictions_topic)}
    expected = [topic[event["id"]] for event in events]

    assert client.post("/predict", json=events).json() == expected
    assert [client.post("/predict", json=event).json() for event in events] == expected
    assert {each["id"]: each for each in streamed} == {each["id"]: each for each in expected}


def test_status_keeps_up_through_readers_that_are_used_again(served, bootstrap):
    service, client = served
    for count in (1, 2):
        letter = {"topic": "t", "partition": 0, "offset": count, "cause": "empty", "reason": "r"}
        Peer(bootstrap).send(service.settings.dead_letters_topic, [letter])
        wait_until(lambda n=count: [each["count"] for each in client.get("/status").json()["dead_letters"]] == [n])


@pytest.mark.parametrize("mode", list(GenerationMode))
def test_schemathesis_finds_no_server_error(served, mode):
    _, client = served
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    operations = [each.ok() for each in schema.exclude(path="/predictions").get_all_operations()]  # that never ends
    statuses = set()

    for operation in operations:
        takes_input = operation.method.upper() == "POST"
        if not takes_input and mode is GenerationMode.NEGATIVE:
            continue

        @settings(
            max_examples=25 if takes_input else 1, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
        )
        @given(operation.as_strategy(generation_mode=mode))
        def check(case):
            statuses.add(case.call_and_validate(base_url=str(client.base_url), checks=checks).status_code)

        check()
    assert (200 if mode is GenerationMode.POSITIVE else 422) in statuses


def test_a_read_whose_connection_is_closed_under_it_is_an_interruption(service):
    """As when the broker freezes, and the server's own check times out before a request does."""
    with ExitStack() as connected:
        live = connected.enter_context(Live(service))
        with pytest.raises(Interruption), live.reading() as connection:
            connected.close()
            connection.transport.group_offsets(service.settings.learner_group, service.settings.labelled_topic)
