"""Quix Streams and river, event by event. It is slow enough to be stopped after a few seconds."""

import json
import sys
import time
import uuid
from pathlib import Path

from quixstreams import Application
from quixstreams.models.serializers import JSONDeserializer
from river_model import model_for

SECONDS = 2.5


def main(role, brokers, source, output, count, sample_file):
    sample = json.loads(Path(sample_file).read_text())
    model = model_for([features for features, _ in sample])
    for features, label in sample:
        model.learn_one(features, label)
    app = Application(
        brokers, consumer_group=uuid.uuid4().hex, auto_offset_reset="earliest", auto_create_topics=False,
        processing_guarantee="at-least-once" if role == "learn" else "exactly-once", loglevel="ERROR",
        on_consumer_error=lambda *_: True,
    )  # fmt: skip
    done, began, ended, used_s = 0, None, None, None

    def tick():
        nonlocal done, began, ended, used_s
        done, ended = done + 1, time.monotonic()
        began = began or (ended, time.process_time())
        if ended - began[0] > SECONDS or done > 0.9 * int(count):
            used_s = time.process_time() - began[1]
            app.stop()

    def learn(event):
        model.learn_one(event["features"], event["label"])
        tick()

    def score(event):
        posteriors = model.predict_proba_one(event["features"])
        tick()
        return {"id": event["id"], "label": max(posteriors, key=posteriors.get), "posteriors": posteriors}

    # Its own parser refuses NaN.
    reading = JSONDeserializer(loads=json.loads) if "NaN" in json.dumps(sample) else "json"
    events = app.dataframe(app.topic(source, value_deserializer=reading))
    if role == "learn":
        events.update(learn)
    else:
        events.apply(score).to_topic(app.topic(output))
    app.run()
    print((done - 1) / (ended - began[0]), used_s * 1e6 / (done - 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
