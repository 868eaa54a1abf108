"""The endpoints, through a real server on topics in memory."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from fastapi import Request
from prometheus_client.parser import text_string_to_metric_families

from stream_nb.data.records import Messages
from stream_nb.errors import Interruption, OutcomeUnknown, Refusal
from stream_nb.model.settings import ModelSettings
from stream_nb.service import Service
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from stream_nb.status.cached import LONGEST_REST_S, Cached
from stream_nb.transport import NewTopic
from stream_nb.transport.in_memory import InMemoryTransport
from stream_nb.web import subscribers
from stream_nb.web.bodies import MAX_BODY_BYTES, MAX_EVENTS
from stream_nb.web.live import Live
from stream_nb.web.predict import MAX_EXPLAINED, Predictor
from stream_nb.web.problems import Problem
from stream_nb.web.readers import reusing_readers
from tests.support.bad_records import BAD_RECORDS
from tests.support.data import blobs
from tests.support.peer import wait_until

EVENT = {"id": "e", "features": {"f0": 1.5, "f1": 0.2}}


def memory_service(**settings):
    transport = InMemoryTransport()
    return Service(Settings(**settings), lambda: transport)


@pytest.fixture(scope="module")
def taught():
    return memory_service(model=ModelSettings(features={"f1": "gaussian"}))


@pytest.fixture(scope="module")
def api(taught, serving, teach):
    with serving(taught) as client:
        teach(client, taught)
        yield client


def held(service, kind):
    records = service.tail(getattr(service.settings, f"{kind}_topic"), from_beginning=True, drain=True)
    return [json.loads(value) for each in records for value in each.values.tolist()]


def failure(response):
    return response.status_code, response.json()["cause"]


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (sample.name.removeprefix("stream_nb_"), *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }


def test_one_event_gets_the_models_posteriors(api, taught):
    answer = api.post("/predict", json=EVENT).json()
    assert answer.pop("posteriors") == pytest.approx(taught.published().model.predict_proba_one(EVENT["features"]))
    assert answer == {"id": "e", "label": "c1", "model_version": 60, "model": taught.settings.name}


@pytest.mark.parametrize("count", [0, 1, 2000])
def test_a_list_gets_a_list_and_positions_stand_in_for_ids(api, count):
    answers = api.post("/predict", json=[{"features": {"f0": i}} for i in range(count)]).json()
    assert [answer["id"] for answer in answers] == list(range(count))


def test_nan_is_missing_in_a_list_too(api):
    body = b' [{"id": 1, "features": {"f0": 1, "f1": NaN}}, {"id": 1, "features": {"f0": 1}}]'
    with_nan, without = api.post("/predict", content=body).json()
    assert with_nan == without


def test_explanations_come_on_request(api):
    assert api.post("/predict?explain=true", json=EVENT).json()["explanation"]["label"] == "c1"
    assert "explanation" not in api.post("/predict?explain=false", json=EVENT).json()
    assert "explain" in api.post("/predict?explain=maybe", json=EVENT).json()["detail"]
    assert api.post("/predict?explain=true", json=[EVENT] * (MAX_EXPLAINED + 1)).status_code == 413


def test_requests_that_share_a_batch_get_their_own_answers(api, taught):
    published, batches = taught.published(), []
    predict = published.encoder.predictions
    published.encoder.predictions = lambda events, *rest: batches.append(events.ids) or predict(events, *rest)
    predictor = Predictor(SimpleNamespace(serving=published, settings=taught.settings))
    bodies = [EVENT, [EVENT, {"features": 1}], [], [{"features": {"f0": -3}}, {"features": {"f0": 5}}]]

    async def ask(body):
        async def receive():
            return {"type": "http.request", "body": json.dumps(body).encode()}

        try:
            return json.loads((await predictor.respond(Request({"type": "http", "query_string": b""}, receive))).body)
        except Problem as problem:
            return problem.failure.model_dump()

    async def ask_all():
        return await asyncio.gather(*map(ask, bodies))

    assert asyncio.run(ask_all()) == [api.post("/predict", json=body).json() for body in bodies]
    assert len(batches) == 1


@pytest.mark.parametrize("path", ["/predict", "/events"])
@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "empty"),
        (b"{", 400, "not JSON"),
        (b"[{", 400, "not JSON"),
        (b'["\xff", NaN]', 400, "UTF-8"),
        (b'[{"features": {}}', 400, "not JSON"),
        (b'[{"features": {}}}', 400, "not JSON"),
        (b'[{"features": {}}] 1', 400, "not JSON"),
        (b'[{"features": {}},]', 400, "not JSON"),
        (b'[{"features": {}} {"features": {}}]', 400, "not JSON"),
        (b"[" * 100_000, 422, "deep"),
        (b'{"f0": 1}', 422, '"features"'),
        (b'{"features": {"f0": {"a": 1e101}}}', 422, "features.f0"),
        (b'{"features": {"f1": "red"}}', 422, "'f1'"),
        (b'[{"features": {}}, {"features": {}, "id": []}, 3]', 422, "event 1: id"),
        (json.dumps([EVENT] * (MAX_EVENTS + 1)).encode(), 413, "10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_what_is_wrong(api, path, body, status, words):
    response = api.post(path, content=body)
    assert response.status_code == status
    assert words in response.json()["detail"]


@pytest.mark.parametrize("wrap", [bytes, lambda body: iter([body[:9], body[9:]])], ids=["declared", "chunked"])
def test_a_body_has_a_limit(api, wrap):
    body = b"[]".ljust(MAX_BODY_BYTES)
    assert api.post("/predict", content=wrap(body)).json() == []
    assert failure(api.post("/predict", content=wrap(body + b" "))) == (413, "too_large")


def test_events_go_to_the_topics_of_their_kinds(in_memory, start):
    labelled, late = EVENT | {"label": False, "note": "kept"}, {"id": "e", "label": 0}
    receipt = start(in_memory).post("/events", json=[EVENT, labelled, late, EVENT | {"label": None}]).json()
    assert receipt == {"labelled": 1, "unlabelled": 2, "labels": 1}
    assert held(in_memory, "labelled") == [labelled]
    assert held(in_memory, "unlabelled") == [EVENT, EVENT | {"label": None}]
    assert held(in_memory, "labels") == [late]


def test_one_bad_event_keeps_all_from_being_sent(in_memory, start):
    in_memory.connect().create([NewTopic("stream-nb.labels", 1, {"max.message.bytes": "50"})])
    client, good = start(in_memory), json.dumps([EVENT, EVENT | {"label": "a"}]).encode()[:-1]
    bad = [value for value, cause in BAD_RECORDS if cause in ("bad_value", "too_large")]
    for value in [*bad, b'{"label": "no id"}', b'{"id": 1, "label": "%s"}' % (b"a" * 50)]:
        assert client.post("/events", content=b"%s,%s]" % (good, value)).json()["index"] == 2
    assert held(in_memory, "labelled") == held(in_memory, "unlabelled") == held(in_memory, "labels") == []


def test_without_a_model_the_answer_says_so(in_memory, start):
    client = start(in_memory)
    for response in (client.post("/predict", json=EVENT), client.get("/model"), client.get("/readyz")):
        assert failure(response) == (503, "no_model")


class Unreliable(InMemoryTransport):
    away = False

    def reach(self):
        if self.away:
            raise Interruption("it is away")
        return self

    def describe(self, topic):
        self.reach()
        return super().describe(topic)

    def writer(self, *transactional):
        writer = super().writer(*transactional)
        writer.flush = self.reach
        return writer


def test_the_server_outlasts_a_broker_that_comes_and_goes(start, teach):
    transport = Unreliable()
    transport.away, service = True, Service(Settings(), transport.reach)
    client = start(service)
    assert failure(client.post("/events", json=EVENT)) == (503, "no_broker")
    transport.away = False
    wait_until(lambda: failure(client.get("/readyz")) == (503, "no_model"))
    teach(client, service)
    assert ("published_version", "stream-nb") in samples(client)

    with client.stream("GET", "/predictions") as stream:
        transport.away = True
        assert failure(client.post("/events", json=[EVENT | {"label": "a"}] * 2)) == (503, "no_broker")
        assert "event: end" in stream.read().decode()
    assert failure(client.post("/predict", json=EVENT)) == (503, "no_broker")
    wait_until(lambda: samples(client)["server_connected", "stream-nb"] == 0)
    assert ("published_version", "stream-nb") not in samples(client)

    transport.away = False
    wait_until(lambda: client.get("/readyz").is_success)
    assert client.post("/events", json=EVENT).json()["unlabelled"] == 1


def test_an_unknown_outcome_is_told_only_to_the_request_that_has_it(in_memory):
    with Live(in_memory) as live, pytest.raises(OutcomeUnknown), live.using() as connection:
        raise OutcomeUnknown("no answer; they may have been written")
    assert Problem.of_refusal(connection.failure).failure.model_dump(exclude_none=True) == {
        "cause": "no_broker",
        "detail": "no broker: no answer",
    }


def test_a_topic_that_could_lose_the_model_stops_the_start(in_memory, start):
    in_memory.connect().create([NewTopic("stream-nb.model", 1)])
    with pytest.raises(Refusal, match=r"cleanup\.policy=compact"):
        start(in_memory)


def test_model_status_and_metrics_show_what_the_topics_hold(in_memory, start, teach):
    client = start(in_memory)
    teach(client, in_memory)
    in_memory.connect().append("stream-nb.labelled", 0, Messages.of([(None, b"junk")]))
    client.post("/events", json=blobs(40, seed=1))
    in_memory.learn(drain=True)
    wait_until(lambda: client.post("/predict", json=EVENT).json()["model_version"] == 101)
    client.post("/events", json=[EVENT] * 7)
    client.get("/no/such/page")

    assert sum(client.get("/model").json()["classes"].values()) == 100
    status, found = client.get("/status").json(), samples(client)
    assert status["scorers"]["lag"] == found["topic_lag_records", "stream-nb", "stream-nb.unlabelled"] == 7
    assert status["model_version"] == found["published_version", "stream-nb"] == 101
    assert status["quality"]["overall"]["accuracy"] == found["accuracy", "stream-nb", "overall"]
    assert found["recent_dead_letters", "not_json", "stream-nb"] == 1
    assert found["http_requests_total", "other", "404"] >= 1
    assert samples(client)["http_requests_total", "/metrics", "200"] > found.get(
        ("http_requests_total", "/metrics", "200"), 0
    )


@pytest.mark.parametrize("fresh_s", [1.0, None])
def test_a_cached_value_is_computed_when_asked_for_and_stale(fresh_s):
    now, calls = 0.0, []
    cached = Cached(lambda: calls.append(sum(range(10_000))) or len(calls), fresh_s, clock=lambda: now)
    assert not calls
    assert cached() == cached() == 1
    now += fresh_s or LONGEST_REST_S
    assert cached() == cached() == 2


def test_a_reader_is_lent_to_one_at_a_time_and_used_again():
    transport = InMemoryTransport()
    create_topics(transport, Settings())
    reusing = reusing_readers(transport)
    first, second = reusing.reader("stream-nb.model"), reusing.reader("stream-nb.model")
    assert first.poll != second.poll
    first.close()
    assert reusing.reader("stream-nb.model").poll == first.poll


def test_subscribers_get_what_comes_next_until_the_server_stops(in_memory, start):
    client = start(in_memory)

    def publish(value):
        in_memory.connect().append("stream-nb.predictions", 1, Messages.of([(None, value)]))

    publish(b'"before"')
    with client.stream("GET", "/predictions") as one, client.stream("GET", "/predictions") as other:
        publish(b'{"id":\r\n1}')
        streams = [(line for line in each.iter_lines() if line.startswith("data")) for each in (one, other)]
        assert [next(lines) for lines in streams] == ['data: {"id":1}'] * 2
        client.stop.set()
        assert [list(lines) for lines in streams] == [["data: the server is stopping"]] * 2


def test_subscribers_are_limited_and_one_that_leaves_frees_its_place(api, monkeypatch):
    monkeypatch.setattr(subscribers, "MAX_SUBSCRIBERS", 1)

    def admitted():
        with api.stream("GET", "/predictions") as response:
            return response.is_success

    with api.stream("GET", "/predictions"):
        assert not admitted()
    wait_until(admitted)


@pytest.mark.parametrize("reads", [True, False])
def test_only_a_slow_subscriber_is_dropped(reads):
    frame = bytes(subscribers.MAX_BACKLOG_BYTES // 2)

    async def subscribe():
        subscriber, got = subscribers.Subscriber(), []
        for _ in range(9):
            subscriber.offer(frame)
            if reads:
                got.append(await anext(subscriber.body_iterator))
        subscriber.end("done")
        return got + [each async for each in subscriber.body_iterator]

    got = asyncio.run(subscribe())
    assert got.count(frame) == (9 if reads else 0)
    assert (b"dropped" in got[-1]) != reads
