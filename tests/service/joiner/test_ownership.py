"""No event is labelled twice by the joiners of two names."""

from datetime import UTC, datetime

import pytest

from stream_nb.errors import Refusal
from tests.service.joiner.rig import at

INPUTS = {f"{kind}_topic": f"stream-nb.{kind}" for kind in ("unlabelled", "labels")}
SECOND = INPUTS | {"name": "second", "labelled_topic": "stream-nb.labelled"}


@pytest.fixture
def joined(rig):
    rig.event(0, "a")
    rig.label(0, "a", "x")
    rig.event(1, "waiting")
    assert rig.drain() == [("a", "x")]
    rig.event(3, "b")
    for id in ("b", "waiting"):
        rig.label(3, id, "x")
    return rig


def delete_groups(rig):
    for group in rig.transport.groups():
        rig.transport.delete_group(group)


def test_a_second_joiner_needs_a_labelled_topic_of_its_own(joined):
    with pytest.raises(Refusal, match="joiner of stream-nb already fills"):
        joined.drain(**SECOND)
    assert not [topic for topic in joined.transport.topics() if topic.startswith("second")]
    assert joined.drain(name="second", **INPUTS) == [("a", "x")]
    assert len(joined.drain()) == 3


def test_a_topic_that_is_named_after_neither_is_guarded_too(rig):
    rig.event(0, "a")
    rig.drain(labelled_topic="shared")
    with pytest.raises(Refusal, match="already fills shared"):
        rig.drain(**SECOND | {"labelled_topic": "shared"})


def test_after_a_deletion_the_old_join_topic_lets_a_new_joiner_go_on(joined):
    delete_groups(joined)
    with pytest.raises(Refusal, match="would label its events again"):
        joined.drain(**SECOND)
    assert joined.drain(**SECOND, join_topic="stream-nb.join") == [("a", "x"), ("b", "x"), ("waiting", "x")]


def test_without_it_a_new_joiner_starts_at_a_time(joined):
    delete_groups(joined)
    start = datetime.fromtimestamp(at(2) / 1000, UTC)
    assert joined.drain(**SECOND, start=start) == joined.drain(**SECOND) == [("a", "x"), ("b", "x")]
