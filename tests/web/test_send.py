"""`POST /events` on a real broker that fails: all or nothing, and a status that says which is known."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaAdminClient

from stream_nb.service import Service
from stream_nb.settings import Settings
from stream_nb.web import app
from tests.support.peer import wait_until
from tests.support.relay import END_TXN, PRODUCE


def events(prefix, count=6, **label):
    return [{"id": f"{prefix}{i}", "features": {"x": i}, **label} for i in range(count)]


def ids(events):
    return sorted(event["id"] for event in events)


def outcome(response):
    return response.status_code, response.json().get("cause"), "retry-after" in response.headers


def answer_while_held(api, client, body, relay):
    """The request reaches the broker only after the server has given up on it."""
    seen = relay.seen[api]
    relay.hold(api)
    response = client.post("/events", json=body)
    assert relay.seen[api] > seen
    relay.mend()
    return outcome(response)


@pytest.fixture
def impatient(bootstrap, name):
    return Service(Settings(bootstrap_servers=bootstrap, name=name, request_timeout_ms=3000))


@pytest.fixture
def held(peer, name):
    return lambda: ids(peer.read_json(f"{name}.labelled") + peer.read_json(f"{name}.unlabelled"))


def test_lists_that_kafka_takes_in_part_leave_nothing_among_those_sent_beside_them(service, start, peer, name, held):
    peer.create(f"{name}.labels", cleanup_policy="compact")  # which refuses records without a key
    client = start(service)
    good = [events(f"a{i}-", label="a") + events(f"b{i}-") for i in range(4)]
    spoiled = [*events("c", label="a"), *events("d"), {"id": "d0", "label": "a"}]
    assert outcome(client.post("/events", json=spoiled))[::2] == (503, True)
    assert sum(peer.ends(f"{name}.labelled").values()) >= 6

    def send_until_written(body):
        wait_until(lambda: client.post("/events", json=body).status_code != 503)

    with ThreadPoolExecutor(5) as pool:
        refused = pool.submit(client.post, "/events", json=spoiled)
        list(pool.map(send_until_written, good))
    assert refused.result().status_code == 503
    assert held() == ids(event for body in good for event in body)


def test_a_lost_answer_doubles_nothing(relay, service, start, held):
    client, body = start(service), events("a", label="a") + events("b")
    relay.lose_one_answer(PRODUCE)
    relay.lose_one_answer(END_TXN)
    assert client.post("/events", json=body).json() == {"labelled": 6, "unlabelled": 6, "labels": 0}
    assert held() == ids(body)


@pytest.mark.parametrize(("count", "late"), [(6, END_TXN), (1, PRODUCE)], ids=["list", "event"])
def test_events_that_kafka_takes_late_are_unknown(relay, impatient, start, held, count, late):
    client, body = start(impatient), events("a", count)
    assert client.post("/events", json=body).is_success
    assert answer_while_held(late, client, body, relay) == (424, "outcome_unknown", False)
    wait_until(lambda: held() == ids(body * 2))


def test_a_list_that_reaches_kafka_after_its_503_is_not_written(relay, impatient, start, held):
    client, body = start(impatient), events("a")
    assert client.post("/events", json=body).is_success
    assert answer_while_held(PRODUCE, client, body, relay) == (503, "no_broker", True)
    wait_until(lambda: client.post("/events", json=body).status_code != 503)
    assert held() == ids(body * 2)


def test_a_stop_in_mid_commit_is_unknown(relay, service, start, monkeypatch):
    monkeypatch.setattr(app, "GRACE_S", 0.1)
    client = start(service)
    relay.hold(END_TXN)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(client.post, "/events", json=events("a"))
        wait_until(lambda: relay.seen[END_TXN])
        client.stop.set()
        assert outcome(answer.result()) == (424, "outcome_unknown", False)
    relay.mend()


def test_a_large_list_gets_a_longer_transaction(service, start, bootstrap, name):
    body = [event | {"note": "n" * 800} for event in events("a", 9000)]
    assert start(service).post("/events", json=body).json()["unlabelled"] == 9000
    with closing(KafkaAdminClient(bootstrap_servers=bootstrap)) as admin:
        listed = [each.transactional_id for found in admin.list_transactions().values() for each in found]
        [id] = [each for each in listed if each.startswith(f"{name}.senders.")]
        assert admin.describe_transactions([id])[id].transaction_timeout_ms == 56_000


def test_flat_topics_get_flat_records_before_there_is_a_model(start, bootstrap, name, peer):
    settings = Settings(bootstrap_servers=bootstrap, name=name, fields={"features": "."})
    body = [
        *events("a", 1, label="a"),
        {"id": "b", "x": 2, "label": "b"},
        {"id": "c", "x": 3},
        {"id": "c", "label": "a"},
    ]
    assert start(Service(settings)).post("/events", json=body).json() == {"labelled": 2, "unlabelled": 1, "labels": 1}
    assert sorted(peer.read_json(f"{name}.labelled"), key=lambda record: record["id"]) == [
        {"id": "a0", "x": 0, "label": "a"},
        body[1],
    ]
