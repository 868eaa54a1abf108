"""`join` on a backlog of events and then of their labels, against a join in Quix Streams. Both are exactly once."""

import statistics

from benchmarks import peers
from benchmarks.bench import COMMAND, Figure
from benchmarks.streams import Stream

FEW, MANY, THEIR_MANY = 1000, 400_000, 60_000


def fill(bench, count):
    """The topics of events and of labels."""
    values, producer = Stream().values(count), bench.peer.producer(linger_ms=20)
    topics = [bench.peer.create(bench.new_name(), 4) for _ in range(2)]
    for part, topic in enumerate(topics):
        for i in range(count):
            features, label = values[i % len(values)].partition(b",")[2].split(b',"label"')
            rest = b'"label"' + label if part else features + b"}"
            producer.produce(topic, b'{"id":"e%d",%s' % (i, rest), b"e%d" % i)
            if i % 20_000 == 0:
                producer.flush()
        producer.flush()
    return topics


def ours(bench, events, labels, output, count):
    topics = "--unlabelled-topic", events, "--labels-topic", labels, "--labelled-topic", output
    return bench.timed(*COMMAND, "join", "--drain", "--wait", "1d", "-b", bench.brokers, "--name", output, *topics)


def theirs(bench, events, labels, output, count):
    return bench.timed(*peers.command("quix_join"), bench.brokers, events, labels, output, count, bench.folder)


def seconds(bench, contestant, topics, count):
    usage = contestant(bench, *topics, output := bench.peer.create(bench.new_name(), 4), count)
    assert len(bench.peer.read(output)) == count
    return usage.seconds


def run(bench):
    """A rate is the slope between a short backlog and a long one, so start-up is left out."""
    topics, rates = {count: fill(bench, count) for count in (FEW, MANY, THEIR_MANY)}, {ours: [], theirs: []}
    for _ in range(bench.rounds):
        for contestant, many in [(ours, MANY), (theirs, THEIR_MANY)]:
            short, long = (seconds(bench, contestant, topics[count], count) for count in (FEW, many))
            rates[contestant].append((many - FEW) / (long - short))
    our_rate, their_rate = map(statistics.median, rates.values())
    yield Figure("join", our_rate, "pairs/s", "Quix Streams", their_rate, 4)
    bench.delete_topics()
