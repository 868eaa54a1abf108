"""The `example` command."""

import time
from contextlib import closing
from pathlib import Path

import msgspec
import polars as pl

from stream_nb.data.records import Messages
from stream_nb.devtools.demo import examples
from stream_nb.errors import Refusal
from stream_nb.offline.model_file import replacing
from stream_nb.service import Service
from stream_nb.service.sending.feeder import Feeder
from stream_nb.settings import Settings
from stream_nb.transport import NewTopic

_HISTORY = Path("example-history.csv")


def main(settings: Settings, job: str) -> None:
    topics, history = getattr(examples, job)(time.time())
    with closing(Service(settings).connect()) as transport:
        transport.create(NewTopic(topic, settings.partitions) for topic in topics)
        for topic in topics:
            if any(span.end for span in transport.spans(topic).values()):
                raise Refusal(f"{topic} has records already: go on with the guide, or use an empty broker")
        if history:
            with replacing(_HISTORY) as file:
                pl.DataFrame(history).write_csv(file)
            print(f"{_HISTORY}: {len(history):,} rows")
        for topic, records in topics.items():
            Feeder(transport, topic).send_all(Messages.of([(k.encode(), msgspec.json.encode(r)) for k, r in records]))
            print(f"{topic}: {len(records):,} records, such as {msgspec.json.encode(records[0][1]).decode()}")
