"""librdkafka, msgspec structs and scikit-learn in micro-batches, for events that all have the same numbers."""

import json
import struct
import sys
import time
import uuid
from itertools import starmap
from pathlib import Path

import confluent_kafka as ck
import msgspec
import numpy as np
from sklearn.naive_bayes import GaussianNB

BATCHES = {"learn": 10_000, "score": 50_000}


def main(role, brokers, source, output, count, sample_file):
    features, labels = zip(*json.loads(Path(sample_file).read_text()), strict=True)
    model = GaussianNB().fit([list(each.values()) for each in features], labels)
    classes, pack = model.classes_.tolist(), struct.Struct(f"{len(features[0])}d").pack
    numbers = msgspec.defstruct("Numbers", [(name, float) for name in features[0]], gc=False)
    event = msgspec.defstruct("Event", [("id", str), ("features", numbers), ("label", str)], gc=False)
    posteriors = msgspec.defstruct("Posteriors", classes, gc=False)
    prediction = msgspec.defstruct("Prediction", ["id", "label", "posteriors"], gc=False)
    decode, encode = msgspec.json.Decoder(event).decode, msgspec.json.Encoder().encode

    servers = {"bootstrap.servers": brokers, "retry.backoff.ms": 10}
    reading = {"enable.auto.commit": False, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    consumer = ck.Consumer(servers | reading | {"group.id": uuid.uuid4().hex})
    consumer.subscribe([source])
    if role == "score":
        producer = ck.Producer(servers | {"transactional.id": uuid.uuid4().hex, "linger.ms": 20})
        producer.init_transactions()

    left, timed = int(count), None
    while left:
        if not (records := consumer.consume(min(left, BATCHES[role]), 1)):
            continue
        events = [decode(record.value()) for record in records]
        rows = b"".join(starmap(pack, [msgspec.structs.astuple(each.features) for each in events]))
        matrix = np.frombuffer(rows).reshape(len(events), -1)
        if role == "learn":
            model.partial_fit(matrix, np.array([each.label for each in events]))
        else:
            scores = model.predict_proba(matrix)
            producer.begin_transaction()
            for record, each, best, row in zip(
                records, events, scores.argmax(1).tolist(), scores.tolist(), strict=True
            ):
                producer.produce(output, encode(prediction(each.id, classes[best], posteriors(*row))), record.key())
            positions = [at for at in consumer.position(consumer.assignment()) if at.offset >= 0]
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
            producer.commit_transaction()
        left -= len(records)
        timed = timed or (left, time.monotonic(), time.process_time())
    print(timed[0] / (time.monotonic() - timed[1]), (time.process_time() - timed[2]) * 1e6 / timed[0])
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
