"""Events in through librdkafka, predictions out through librdkafka."""

import json

import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import train_test_split

from stream_nb import NaiveBayes
from tests.support.bad_records import BAD_RECORDS
from tests.support.commands import cli, stop_cleanly
from tests.support.data import blobs, events_of
from tests.support.peer import wait_until


def learn_and_score(service, peer, labelled, unlabelled, keys=None):
    settings = service.settings
    peer.send(peer.create(settings.labelled_topic, 3), labelled)
    service.learn(drain=True)
    peer.send(settings.unlabelled_topic, unlabelled, keys)
    service.score(drain=True)
    return peer.read(settings.predictions_topic)


def test_iris_gives_the_worked_posteriors(service, peer):
    iris = load_iris()
    event = {"id": "flower", "features": dict(zip(iris.feature_names, [6.1, 3.3, 5.1, 1.4], strict=True))}
    labelled = events_of(iris.data, iris.target_names[iris.target], iris.feature_names)
    [record] = learn_and_score(service, peer, labelled, [event], [b"its key"])
    assert record.key() == b"its key"
    assert json.loads(record.value()) == {
        "id": "flower",
        "label": "versicolor",
        "posteriors": {
            "setosa": pytest.approx(1.302e-124, rel=1e-3, abs=0),
            "versicolor": pytest.approx(0.791022911, abs=1e-9),
            "virginica": pytest.approx(0.208977089, abs=1e-9),
        },
        "model_version": 150,
        "model": service.settings.name,
    }


@pytest.mark.parametrize(
    ("load", "test_size", "seed", "accuracy"), [(load_iris, 0.2, 7, 0.8333), (load_wine, 0.3, 109, 0.9074)]
)
def test_the_worked_splits(service, peer, load, test_size, seed, accuracy):
    X, X_test, y, y_test = train_test_split(*load(return_X_y=True), test_size=test_size, random_state=seed)
    predictions = [json.loads(r.value()) for r in learn_and_score(service, peer, events_of(X, y), events_of(X_test))]
    correct = sum(prediction["label"] == str(y_test[int(prediction["id"][1:])]) for prediction in predictions)
    assert correct / len(y_test) == pytest.approx(accuracy, abs=5e-5)


def test_an_id_falls_back_on_the_key_and_then_on_the_origin(service, peer):
    events = [{"id": 7, "features": {}}, {"features": {}}, {"features": {}}]
    records = learn_and_score(service, peer, blobs(10), events, [b"a", b"b", None])
    ids = {record.key(): json.loads(record.value())["id"] for record in records}
    [keyless] = [r for r in peer.read(service.settings.unlabelled_topic) if r.key() is None]
    assert ids == {b"a": 7, b"b": "b", None: f"{keyless.topic()}:{keyless.partition()}:{keyless.offset()}"}


def test_bad_records_become_dead_letters_and_change_nothing(service, peer, flags):
    settings, good = service.settings, blobs(len(BAD_RECORDS))
    mixed = [value for pair in zip((value for value, _ in BAD_RECORDS), good, strict=True) for value in pair]
    producer = peer.producer(message_max_bytes=3_000_000)
    for topic in (settings.labelled_topic, settings.unlabelled_topic):
        peer.create(topic, max_message_bytes=3_000_000)
    for value in mixed:
        producer.produce(settings.labelled_topic, json.dumps(value) if isinstance(value, dict) else value)
    producer.flush()
    peer.send(settings.unlabelled_topic, [b"oops", good[0]])
    service.learn(drain=True)
    service.score(drain=True)

    expected = NaiveBayes()
    expected.learn_many([event["features"] for event in good], [event["label"] for event in good])
    assert service.published().model.summary() == expected.summary()
    letters = [json.loads(line) for line in cli("tail", "--dead-letters", "--drain", *flags).out.splitlines()]
    assert [(letter["topic"], letter["offset"], letter["cause"]) for letter in letters] == [
        *((settings.labelled_topic, 2 * i, cause) for i, (_, cause) in enumerate(BAD_RECORDS)),
        (settings.unlabelled_topic, 0, "not_json"),
    ]
    assert [prediction.id for prediction in service.predictions(drain=True)] == ["e0"]


def test_draining_again_repeats_nothing(service, peer):
    events = blobs(200)
    learn_and_score(service, peer, events[:100], events[:100])
    for topic in (service.settings.labelled_topic, service.settings.unlabelled_topic):
        peer.send(topic, events[100:])
    for _ in range(2):
        service.learn(drain=True)
        service.score(drain=True)
    assert sum(service.published().model.summary()["classes"].values()) == 200
    assert sorted(p["id"] for p in peer.read_json(service.settings.predictions_topic)) == sorted(
        e["id"] for e in events
    )


def test_two_learners_and_two_scorers_share_a_fed_file(processes, peer, flags, name, tmp_path):
    events, file = blobs(4000), tmp_path / "events.jsonl"
    file.write_text("".join(json.dumps(event) + "\n" for event in events))
    members = [processes.start(role, *flags) for role in ("learn", "learn", "score", "score")]

    def sharing(pair):
        return {p.log().rpartition("partitions ")[2].partition("\n")[0] for p in pair} == {"0, 1", "2, 3"}

    wait_until(lambda: sharing(members[:2]) and all("waiting for a model" in p.log() for p in members[2:]))
    assert cli("feed", file, "--json", *flags).json["sent"] == 4000
    wait_until(lambda: sharing(members[2:]))
    assert cli("feed", file, "--unlabelled", *flags).code == 0
    wait_until(lambda: len(peer.read(f"{name}.predictions")) >= 4000)
    stop_cleanly(*members)
    assert sorted(p["id"] for p in peer.read_json(f"{name}.predictions")) == sorted(e["id"] for e in events)
    report = cli("validate", "--json", *flags).json
    assert (report["events"], {check["outcome"] for check in report["checks"]}) == (4000, {"passed"})


def test_the_programs_in_consumers(processes, peer, bootstrap, name):
    peer.send(peer.create(f"{name}.labelled"), [{"features": {}, "label": label} for label in "aaab"])
    peer.send(peer.create(f"{name}.unlabelled"), [{"id": "e1", "features": {}}])
    env = {"STREAM_NB_BOOTSTRAP_SERVERS": bootstrap, "STREAM_NB_NAME": name}
    learner, scorer, subscriber = (
        processes.python(f"consumers/{program}.py", env=env) for program in ("learner", "scorer", "subscriber")
    )
    assert wait_until(subscriber.log) == "e1 a 0.500 unsure\n"
    stop_cleanly(learner, scorer)
