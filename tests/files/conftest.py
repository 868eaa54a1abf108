import json
from types import SimpleNamespace

import pytest

from stream_nb.files import Layout, read_events


@pytest.fixture
def read(tmp_path):
    """Save `content` as a file, read it, and put the chunks together."""

    def read(content, name="data", **layout):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        chunks = list(read_events(str(path), Layout(**layout)))
        events = [json.loads(value) for chunk in chunks for value in chunk.events.values.tolist()]
        return SimpleNamespace(
            chunks=chunks,
            events=events,
            keys=[key for chunk in chunks for key in chunk.events.keys.tolist()],
            lines=[line for chunk in chunks for line in chunk.lines.tolist()],
            bad=dict(row for chunk in chunks for row in chunk.bad),
            labels=[event.get("label") for event in events],
            column=lambda name: [event["features"].get(name) for event in events],
        )

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("stream_nb.files.source.BLOCK_SIZE", 64)
