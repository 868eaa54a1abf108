"""What `feed` reports when it stops midway."""

import json
import re

import pytest

from stream_nb.errors import Interruption
from stream_nb.service.sending.feeder import Feeder
from stream_nb.transport.kafka.writer import KafkaWriter
from tests.support.commands import cli

ROWS = "x,label\n" + "1,a\n" * 200


@pytest.fixture
def file(tmp_path):
    return tmp_path / "rows.csv"


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("stream_nb.files.source.BLOCK_SIZE", 64)


def test_a_file_that_breaks_midway_leaves_an_exact_count(file, small_blocks, flags, peer, name):
    file.write_bytes(ROWS.encode() + b"\xff\n")
    failure = cli("feed", file, *flags).failure
    held = sum(peer.ends(f"{name}.labelled").values())
    assert 0 < held <= 200
    assert failure.endswith(f"acknowledged the first {held} events, up to line {held + 1}, and no others were sent")


def test_a_broker_that_fails_midway_leaves_a_bounded_doubt(file, small_blocks, flags, peer, name, monkeypatch):
    send, answers = KafkaWriter.send, iter([True] * 6 + [False])

    def fail_between_partitions(writer, *batch):
        if not next(answers):
            writer.flush()
            raise Interruption("no answer")
        send(writer, *batch)

    monkeypatch.setattr(KafkaWriter, "send", fail_between_partitions)
    file.write_text(ROWS)
    result = cli("feed", file, "--json", *flags)
    told = json.loads(result.out)
    sent, later, doubt = told["sent"], told["of_which_acknowledged"], told["in_doubt"]
    assert sent > 0
    assert 0 < later < doubt
    assert sent + later == sum(peer.ends(f"{name}.labelled").values())
    assert re.search(f"no answer; .* first {sent} events.* and {later} of the next {doubt},", result.failure)


def test_what_can_be_in_doubt_is_bounded(file, flags, monkeypatch):
    sizes, send = [], Feeder.send
    monkeypatch.setattr("stream_nb.cli.feed._SEND_BYTES", 1000)
    monkeypatch.setattr(Feeder, "send", lambda self, events: sizes.append(events.sizes().sum()) or send(self, events))
    file.write_text(ROWS)
    assert cli("feed", file, "--json", *flags).json["sent"] == 200
    assert max(sizes) < 1100 < sum(sizes)


def test_feed_refuses_a_connectors_topics(file, flags, tmp_path):
    file.write_text(ROWS)
    (tmp_path / "cdc.toml").write_text('[fields]\nenvelope = "debezium"\n')
    assert "[fields] envelope" in cli("feed", file, "--config", tmp_path / "cdc.toml", *flags).failure


def test_feed_writes_flat_records_and_finds_their_columns(file, flags, tmp_path, peer, name):
    file.write_text("order,x,verdict\n7,1.5,a\n")
    (config := tmp_path / "flat.toml").write_text('[fields]\nfeatures = "."\nid = "order"\nlabel = "verdict"\n')
    assert cli("feed", file, "--config", config, *flags).code == 0
    assert cli("feed", file, "--unlabelled", "--config", config, *flags).code == 0
    assert peer.read_json(f"{name}.labelled") == [{"order": "7", "x": 1.5, "verdict": "a"}]
    assert peer.read_json(f"{name}.unlabelled") == [{"order": "7", "x": 1.5}]
