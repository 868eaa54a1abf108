"""Pairs late labels with their events, and writes labelled events. docs/late-labels.md has the design.

Two copiers move events and labels to the join topic, by id, and a pairer reads it. Each has its own loop and group.
"""

import logging
import sqlite3
from contextlib import closing
from functools import partial
from threading import Event

from stream_nb.errors import Refusal
from stream_nb.service.clock import Clock
from stream_nb.service.joiner.conversion import dropped_skip_features
from stream_nb.service.joiner.copier import Copier
from stream_nb.service.joiner.join_topic import JoinTopic, inputs
from stream_nb.service.joiner.ownership import check_no_rival, start_after_predecessor
from stream_nb.service.joiner.pairer import Drain, Pairer
from stream_nb.service.joiner.partition import holds_events
from stream_nb.service.joiner.store import EntryStores
from stream_nb.service.loop import MakeRole, run, run_together
from stream_nb.service.topics import create_topics, nonempty_ends
from stream_nb.settings import Settings
from stream_nb.transport import Connect

log = logging.getLogger(__name__)


def join(connect: Connect, settings: Settings, clock: Clock, stop: Event, drain: bool) -> None:
    if len({settings.unlabelled_topic, settings.labels_topic, settings.labelled_topic}) < 3:
        raise Refusal("`join` needs unlabelled events, labels and labelled events each on a topic of their own")
    with closing(connect()) as transport:
        check_no_rival(transport, settings)
        JoinTopic(transport, settings).check_retention(settings.wait_ms)
        create_topics(transport, settings)
        start_after_predecessor(transport, settings, stop)
    if dropped := dropped_skip_features(settings):
        log.warning(
            "a skip goes by %s, which `join` leaves out unless keep_ignored is set: it covers the events that come "
            "from now on, but not those that were copied without that feature",
            " and ".join(dropped),
        )
    if holds_events(settings):
        log.info("each event is held for %s before it is learned", settings.wait)
    copiers: list[MakeRole] = [partial(Copier, side) for side in inputs(settings)]
    try:
        with closing(EntryStores(settings.state_dir)) as stores:
            if drain:
                _drain(copiers, stores, connect, settings, clock, stop)
            else:
                roles: list[MakeRole] = [*copiers, partial(Pairer, stores, None)]
                run_together([partial(run, role, connect, settings, clock) for role in roles], stop)
    except (sqlite3.Error, OSError) as error:
        place = settings.state_dir or "the temporary folder"
        raise Refusal(f"cannot keep waiting events in {place} ({error}): name an empty --state-dir with room") from None


def _drain(
    copiers: list[MakeRole], stores: EntryStores, connect: Connect, settings: Settings, clock: Clock, stop: Event
) -> None:
    began_ms = clock.epoch_ms()
    for copier in copiers:  # labels last, so that every label sent before a copied event is copied too
        run(copier, connect, settings, clock, stop, drain=True)
    with closing(connect()) as transport:
        drain = Drain(began_ms, nonempty_ends(transport, settings.join_topic))
    while not stop.is_set():
        run(partial(Pairer, stores, drain), connect, settings, clock, stop, drain=True)
        if not drain.unfinished:  # otherwise the loop reached its ends while a store was being rebuilt
            return
