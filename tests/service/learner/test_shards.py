"""The limits, and that nothing about the model depends on how the log was cut or shared."""

from hypothesis import given
from hypothesis import strategies as st

from stream_nb.devtools.demo.sending import send
from stream_nb.service import Service
from stream_nb.service.learner.shards import ShardUpdater
from stream_nb.service.published import PublishedModel
from stream_nb.service.scorer.records import RecordScorer, pieces
from stream_nb.service.snapshots.shard import Shard
from stream_nb.settings import Settings
from stream_nb.validate import validate
from tests.support.commands import cli
from tests.support.data import blobs, records_of

events = st.fixed_dictionaries(
    {
        "features": st.dictionaries(st.sampled_from("uvwxyz"), st.floats(-9, 9) | st.none() | st.just("word")),
        "label": st.sampled_from("abcd"),
        "weight": st.sampled_from([1, 1, 0]),
    }
)


def summarise(shard):
    return PublishedModel({0: shard}, Settings().model).model.summary()


def learn(batches, **settings):
    shard, learner, rejected = Shard(0, "topic", {}, 0, 0), ShardUpdater(Settings(**settings)), []
    for batch in batches:
        first = shard.next_offset
        rejected += [first + row for row in learner.learn(shard, records_of(batch, first=first))]
    return shard, sorted(rejected)


@given(st.lists(events, max_size=15))
def test_the_limits_admit_the_same_however_the_log_is_cut(log):
    (whole, rejected), (single, again) = (
        learn(cut, max_features=3, max_classes=2) for cut in ([log], [[e] for e in log])
    )
    assert (summarise(whole), whole.left_out, rejected) == (
        summarise(single),
        single.left_out,
        again,
    )
    assert len(whole.statistics.features) <= 3
    assert len(whole.statistics.classes) <= 2


def test_past_the_limits_known_features_and_classes_are_still_learned():
    log = [{"features": {"x": i, f"new{i}": 1}, "label": "good" if i % 2 == 0 else f"junk{i}"} for i in range(4000)]
    shard, rejected = learn([log[:1000], log[1000:]], max_features=100, max_classes=10)
    assert summarise(shard)["features"]["x"]["gaussian"]["good"]["count"] == 2000
    assert (len(rejected), shard.left_out) == (2000 - 9, 2009 - 99)


def test_the_store_grows_with_the_data_and_not_with_features_times_classes():
    shard, _ = learn([[{"features": {f"f{i}": i}, "label": f"c{i % 1000}"} for i in range(10_000)]])
    assert len(shard.statistics.moments.table.values) < 4 * 10_000
    published = PublishedModel({0: shard}, Settings().model)
    assert [len(piece) for piece in pieces(published, records_of([{"features": {}}] * 600))] == [262, 262, 76]


def test_limits_can_be_raised_and_the_model_still_validates(in_memory):
    log = [{"id": str(i), "features": {"x": i, f"f{i % 9}": i}, "label": f"c{i % 7}"} for i in range(200)]
    for limit in (3, 20):
        service = Service(Settings(max_features=limit, max_classes=limit), in_memory.connect)
        send(service, service.settings.labelled_topic, log)
        service.learn(drain=True)
    report = validate(in_memory.connect(), in_memory.settings)
    assert (report.outcome, len(in_memory.published().model.classes)) == ("passed", 7)
    assert 200 < report.events < 400


def test_a_prediction_too_large_for_its_topic_is_a_dead_letter():
    published = PublishedModel({0: learn([blobs(20)])[0]}, Settings().model)
    predictions, rejections, _ = RecordScorer(500, Settings()).score(
        published, records_of(blobs(2), [b"k" * 500, b"k"])
    )
    assert (predictions.keys.tolist(), [(row, r.cause) for row, r in rejections.items()]) == (
        [b"k"],
        [(0, "too_large")],
    )


def test_one_two_and_four_learners_give_the_same_model(processes, peer, bootstrap, name):
    peer.send(peer.create(name, 4), blobs(5000))
    models = []
    for count in (1, 2, 4):
        flags = ["-b", bootstrap, "--name", f"{name}-{count}", "--labelled-topic", name]
        for learner in [processes.start("learn", "--drain", *flags) for _ in range(count)]:
            assert learner.wait(120) == 0, learner.log()
        models.append(cli("model", "--json", *flags).json)
    assert models[0] == models[1] == models[2]
    assert sum(models[0]["classes"].values()) == 5000
