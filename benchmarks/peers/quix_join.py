"""Each label with its event, from Quix Streams' state store: quix_join.py BROKERS EVENTS LABELS OUTPUT COUNT FOLDER"""

import sys
import uuid

from quixstreams import Application


def main(brokers, events, labels, output, count, folder):
    app = Application(
        brokers, consumer_group=uuid.uuid4().hex, auto_offset_reset="earliest", state_dir=folder,
        processing_guarantee="exactly-once", loglevel="ERROR",
    )  # fmt: skip
    left = int(count)

    def count_down(_):
        nonlocal left
        if not (left := left - 1):
            app.stop()

    joined = app.dataframe(app.topic(labels)).join_asof(app.dataframe(app.topic(events)), on_merge="keep-left")
    joined.to_topic(app.topic(output)).update(count_down)
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
