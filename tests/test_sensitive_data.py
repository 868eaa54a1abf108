from stream_nb.demo.events import send
from stream_nb.model.settings import ModelSettings
from stream_nb.service import Service
from stream_nb.settings import Settings
from stream_nb.snapshots.shard import Shard


def contents(service, topic):
    batches = list(service.tail(topic, True, True))
    return [item for each in batches for item in each.keys.tolist() + each.values.tolist() if item]


def test_what_is_ignored_or_refused_reaches_no_topic_that_we_write(in_memory, caplog):
    model = ModelSettings(features={"user": "ignore", "age": "gaussian"})
    service = Service(Settings(model=model, dead_letter_payloads=False), in_memory.connect)
    settings, features = service.settings, {"age": 30, "colour": "red", "user": {"mail": "SECRET"}}
    service.join(drain=True)  # creates its topics
    events = [{"id": "a", "features": features, "note": "SECRET"}, {"id": "SECRET", "features": {"age": "SECRET"}}]
    send(service, settings.unlabelled_topic, events)
    send(service, settings.labels_topic, [{"id": "a", "label": "x", "by": "SECRET"}])
    for work in (service.join, service.learn, service.score):
        work(drain=True)

    for kind in ("join", "labelled", "predictions", "dead_letters"):
        written = contents(service, getattr(settings, f"{kind}_topic"))
        assert written
        assert b"SECRET" not in b"".join(written), kind
    shards = [Shard.from_bytes(item) for item in contents(service, settings.model_topic) if item.startswith(b"SNBS")]
    assert {name for shard in shards for name in shard.statistics.features} == {"age", "colour"}
    assert "SECRET" not in caplog.text
