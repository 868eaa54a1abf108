import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

import pytest

from stream_nb.client import Client
from stream_nb.data.records import Messages
from stream_nb.devtools.demo.sending import messages, send
from stream_nb.errors import Refusal
from stream_nb.service import Service
from stream_nb.service.names import deletion, promotion
from stream_nb.service.scoring import store_scoring
from stream_nb.service.topics import model_address
from stream_nb.settings import Settings
from stream_nb.transport.proxy import override
from stream_nb.web.live import Live
from tests.support.commands import cli
from tests.support.data import blobs
from tests.support.peer import wait_until

EVENTS = blobs(40)
SHARED = {"unlabelled_topic": "old.unlabelled", "predictions_topic": "old.predictions"}


def named(name, **settings):
    return Service(Settings(name=name, **settings))


def promote(new, old):
    return cli("model", "promote", "--name", new, "--from", old, "--json")


def versions(name="old"):
    found = [(int(p.id[1:]), p.model_version) for p in named(name).predictions(drain=True)]
    assert sorted(i for i, _ in found) == list(range(len(found)))
    return [version for _, version in sorted(found)]


@contextmanager
def scoring(*services):
    stop = Event()
    with ThreadPoolExecutor() as pool:
        running = [pool.submit(service.score, stop) for service in services]
        try:
            yield
        finally:
            stop.set()
            for each in running:
                each.result()


def test_there_and_back_with_no_topic_flags(cluster):
    for new, old, events in [("new", "old", EVENTS[10:20]), ("old", "new", EVENTS[20:30])]:
        send(named("old"), "old.unlabelled", events)
        assert promote(new, old).json == promote(new, old).json
        assert f"{new} scores old.unlabelled" in cli("score", "--drain", "--name", old).failure
        assert cli("score", "--drain", "--name", new).code == 0
    assert versions() == versions("new") == [30] * 10 + [40] * 10 + [30] * 10
    assert cli("learn", "--drain", "--name", "new").code == 0
    assert cli("tail", "--drain", "--name", "new").out.count("\n") == 30


def test_a_scorer_on_the_shared_topics_stands_by_until_it_is_promoted(cluster, caplog):
    send(named("old"), "old.unlabelled", EVENTS[10:20])
    with scoring(named("new", start_again=True, **SHARED)):
        wait_until(lambda: "standing by: old scores" in caplog.text)
        assert len(versions()) == 10
        assert promote("new", "old").code == 0
        wait_until(lambda: sum(span.end for span in cluster.spans("old.predictions").values()) >= 20)
    assert versions() == [30] * 10 + [40] * 10


def test_a_server_and_a_client_of_the_promoted_name_send_to_its_new_topics(cluster):
    with Live(named("new")) as live:
        assert promote("new", "old").code == 0
        wait_until(lambda: live.settings.predictions_topic == "old.predictions")
    with Client(name="new") as client:
        client.send_unlabelled({"f0": 1.0}, id="e10")
    named("new").score(drain=True)
    assert versions()[10:] == [40]


def test_a_record_resent_for_the_old_name_is_scored_by_the_new(cluster):
    resent = messages(EVENTS[10:11])
    cluster.append("old.unlabelled", 0, Messages(resent.keys, resent.values, model_address(cluster, "old.model")))
    assert promote("new", "old").code == 0
    named("new").score(drain=True)
    assert versions()[10:] == [40]


def test_waiting_events_carry_over_to_the_new_names_joiner(cluster):
    named("old").join(drain=True)
    assert promote("new", "old").code == 0
    assert cli("model", "delete", "--name", "old", "--yes").code == 0
    send(named("new"), "old.labels", [{"id": "e3", "label": "late"}])
    for command in ("join", "learn"):
        assert cli(command, "--drain", "--name", "new").code == 0
    assert named("new").published().model.summary()["classes"]["late"] == 1


def test_a_deleted_name_that_is_started_again_does_not_score(cluster):
    assert promote("new", "old").code == cli("model", "delete", "--name", "old", "--yes").code == 0
    named("old").learn(drain=True)
    assert "new scores" in cli("score", "--drain", "--name", "old").failure


def test_a_name_can_score_again_after_its_successor_is_deleted(cluster):
    assert promote("new", "old").code == cli("model", "delete", "--name", "new", "--yes").code == 0
    assert promote("old", "new").code == cli("score", "--drain", "--name", "old").code == 0


def test_a_name_that_was_given_offsets_by_hand_scores_on_and_is_not_set_back(cluster):
    cluster.member("old.unlabelled", "new.scorers").commit(cluster.group_offsets("old.scorers", "old.unlabelled"))
    send(named("old"), "old.unlabelled", EVENTS[10:20])
    named("new", **SHARED).score(drain=True)
    assert versions() == [30] * 10 + [40] * 10
    assert "needs no promotion" in promote("new", "old").failure


def test_refusals(cluster):
    assert "the same" in promote("new", "new").failure
    assert "model list" in promote("new", "typo").failure
    named("empty").learn(drain=True)
    assert "learned nothing" in promote("empty", "old").failure
    named("third", labelled_topic="old.labelled").learn(drain=True)
    assert promote("new", "old").code == 0
    assert "use --from new" in promote("third", "old").failure
    assert promote("third", "new").json["group"] == "old.scorers"


def test_one_prediction_each_under_load_with_a_scorer_killed(bootstrap, peer, name, processes):
    quick = {"bootstrap_servers": bootstrap, "session_timeout_ms": 3000, "transaction_timeout_ms": 2000}
    old = Service(Settings(name=name, **quick))
    new = Service(Settings(name=f"{name}-new", labelled_topic=f"{name}.labelled", **quick))
    for service in (old, new):
        send(old, f"{name}.labelled", blobs(30))
        service.learn(drain=True)
    producer, sent = peer.producer(), []

    def load_until(condition):
        def step():
            for _ in range(50):
                producer.produce(f"{name}.unlabelled", b'{"id": %d, "features": {"f0": 1}}' % len(sent))
                sent.append(len(sent))
            return condition()

        wait_until(step)

    def scored():
        return sum(transport.group_offsets(f"{name}.scorers", f"{name}.unlabelled").values())

    # The same instance id lets the next scorer end the victim's transaction at once, which keeps this test short.
    env = {f"STREAM_NB_{key.upper()}": str(value) for key, value in quick.items()}
    victim = processes.start("score", "--name", name, "--instance-id", "a", env=env)
    successor = Service(new.settings.model_copy(update={"instance_id": "a"}))
    with closing(old.connect()) as transport:
        with scoring(successor):
            load_until(scored)
            ours = override(transport, topics=lambda: [t for t in transport.topics() if t.startswith(name)],
                            groups=lambda: [g for g in transport.groups() if g.startswith(name)])  # fmt: skip
            with pytest.raises(Refusal, match="has running processes"):
                deletion.plan(ours, old.settings)
            load_until(lambda: True)
            promotion.promote(transport, new.settings, name)
            victim.send_signal(signal.SIGKILL)
            before = len(sent)
            load_until(lambda: scored() > before)
            assert producer.flush(60) == 0
            wait_until(lambda: scored() == len(sent))
        wait_until(lambda: name not in transport.group_members(f"{name}.scorers"))
        deletion.delete(transport, deletion.plan(ours, old.settings))
        wait_until(lambda: f"{name}.model" not in transport.topics())
        assert {f"{name}.learners", f"{name}.scorers"} & set(transport.groups()) == {f"{name}.scorers"}
    predictions = peer.read_json(f"{name}.predictions")
    assert Counter(each["id"] for each in predictions) == Counter(sent)
    assert {each["model_version"] for each in predictions} == {30, 60}


def test_stored_settings_carry_over_unless_the_new_name_has_its_own(cluster, caplog):
    store_scoring(cluster, Settings(name="old", model={"min_confidence": 0.7}))
    assert promote("new", "old").code == 0
    assert named("new").published().pipeline.settings.min_confidence == 0.7
    assert "new takes over the settings stored for old" in caplog.text
    store_scoring(cluster, Settings(name="new", model={"min_confidence": 0.8}))
    assert promote("old", "new").code == 0
    assert named("old").published().pipeline.settings.min_confidence == 0.7
    assert 'own stored settings, {"min_confidence":0.7}, where new had {"min_confidence":0.8}' in caplog.text


def test_the_hint_keeps_the_config(cluster, tmp_path):
    (config := tmp_path / "new.toml").write_text('name = "new"')
    assert f"score --name new --config {config}`" in cli("model", "promote", "--config", config, "--from", "old").out
