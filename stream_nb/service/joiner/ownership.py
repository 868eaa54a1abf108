"""One joiner fills a labelled topic. A second one, beside it or after it, would have every event learned twice."""

import logging
from functools import partial
from threading import Event

from stream_nb.errors import Interruption, Refusal
from stream_nb.service.joiner.join_topic import copier_group, inputs
from stream_nb.service.names.listing import described_or_bare, names
from stream_nb.service.start import settle_start
from stream_nb.settings import Settings
from stream_nb.transport import Span, Transport, read_spans

_TAIL = 1000  # how many of each partition's last offsets are searched for a joiner's records

log = logging.getLogger(__name__)


def check_no_rival(transport: Transport, settings: Settings) -> None:
    """Refuse if the groups of another name's joiner exist, and it writes this labelled topic."""
    groups, ours = transport.groups(), settings.labelled_topic
    owners = [g.removesuffix(".joiners") for g in groups if g.endswith(".joiners") and g != settings.joiner_group]
    read = transport.group_topics(
        {f"{o}.{kind}" for o in owners for kind in ("learners", "joiners.events")} & {*groups}
    )
    for owner in owners:
        learned, copied = read.get(f"{owner}.learners", []), read.get(f"{owner}.joiners.events", [])
        # Looking at a name reads its model topic, so those that share nothing with this one are passed over.
        may_fill = ours == f"{owner}.labelled" or ours in learned or settings.unlabelled_topic in copied
        if may_fill and (rival := _filler(transport, owner, ours)) not in (None, settings.name):
            raise Refusal(
                f"the joiner of {rival} already fills {ours}, so each event would be learned twice: run only `learn` "
                f"under {settings.name}, or take that joiner over with `stream-nb model promote --from {rival}`, "
                "or name another --labelled-topic"
            )


def _filler(transport: Transport, owner: str, topic: str) -> str | None:
    """The name that fills the topic from the joiner groups that are named after `owner`, if any."""
    users = [described_or_bare(transport, owner)]
    if f"{owner}.model" not in transport.topics():  # deleted, perhaps after a promoted name took its groups
        users = [name for name in names(transport) if name.groups["joiners"] == f"{owner}.joiners"] or users
    fillers = (name for name in users if name.notes.topics.get("joiners", name.topics)["labelled"] == topic)
    return next((name.replaced_by or name.name for name in fillers), None)


def start_after_predecessor(transport: Transport, settings: Settings, stop: Event) -> None:
    """A new joiner reads its inputs from their beginnings, unless an earlier one has labelled those events."""

    def has_offsets(group: str, topic: str) -> bool:
        return bool(transport.group_offsets(group, topic))

    if any(span.end for span in transport.spans(settings.join_topic).values()):
        return
    if has_offsets(copier_group(settings, "events"), settings.unlabelled_topic):
        return
    if not _was_joined_into(transport, settings.labelled_topic):
        return
    if settings.start == "beginning":
        raise Refusal(
            f"an earlier joiner wrote to {settings.labelled_topic}, and this one would label its events again: "
            "give its join topic as --join-topic or, if that is gone, give --start the time at which it stopped"
        )
    for side, topic in reversed(inputs(settings).items()):  # the events last, since their offsets say that it is done
        group = copier_group(settings, side)
        saved = partial(has_offsets, group, topic)
        settle_start(transport, topic, group, settings.start, stop, saved, lambda member, at: member.commit(at))


def _was_joined_into(transport: Transport, topic: str) -> bool:
    try:
        tails = {p: Span(max(start, end - _TAIL), end) for p, (start, end) in transport.spans(topic).items()}
        found = (records.timings for records in read_spans(transport, topic, tails))
        return any(timings is not None and (timings >= 0).any() for timings in found)
    except Interruption:
        raise
    except Refusal as refusal:  # `join` need not have the right to read it
        log.warning("cannot tell whether an earlier joiner wrote to %s: %s", topic, refusal)
        return False
