"""Detects a broken label producer. A missing label then means nothing, and the default label would be wrong."""

import heapq
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from stream_nb.service.joiner.join_topic import LabelCounts
from stream_nb.service.joiner.partition import JoinPartition
from stream_nb.service.joiner.store import LabelStatus

_ENOUGH_LABELS = 20  # once any label has been paired, fewer bad labels than this are tolerated
_ENOUGH_EVENTS = 10
_UNMATCHED_PER_PAIR = 4  # unmatched labels weigh less, as some are normal: their events may predate `join`


class _LabelRun(NamedTuple):
    """Counts of the newest labels, in the order of LabelStatus."""

    refused: int
    unmatched: int
    paired: int

    def excess(self, enough: int) -> float:
        """By how much the bad labels outweigh the paired ones; 0 if fewer than `enough` are bad."""
        bad = self.refused + self.unmatched
        return self.refused + self.unmatched / _UNMATCHED_PER_PAIR - self.paired if bad >= enough else 0


def label_fault(partitions: Collection[JoinPartition], time_ms: int, wait_ms: int) -> str | None:
    """A message that says what is wrong with the labels. None if they look sound, or no event's wait is over."""
    stores, unused = [each.store for each in partitions], [each.unused_labels for each in partitions]
    held_ms = [event.time_ms for store in stores for event in store.held(_ENOUGH_EVENTS)]
    oldest_ms = min(held_ms, default=time_ms)
    if oldest_ms >= time_ms - wait_ms and not any(store.holds_backfill(wait_ms) for store in stores):
        return None
    labels = heapq.merge(*(store.label_statuses(oldest_ms - wait_ms, wait_ms) for store in stores), reverse=True)
    never_paired = len(held_ms) >= _ENOUGH_EVENTS and not any(counts.ever_paired for counts in unused)
    enough = 1 if never_paired else _ENOUGH_LABELS
    worst = max(_runs(labels, time_ms - wait_ms // 2, unused), key=lambda run: run.excess(enough))
    if worst.excess(enough) <= 0:
        return None
    return (
        f"no event gets the default label: of the last {sum(worst):,} labels, {worst.refused:,} could not be read "
        f"(see `stream-nb tail --dead-letters`) and {worst.unmatched:,} match no event's id within the wait. The "
        "events are kept. Stop `join`. If [label_fields] was wrong, fix it and run `stream-nb resend`, which brings "
        "back the labels that could not be read. Otherwise send those labels again, each with its id, label and "
        "original timestamp; or, if they do not matter, use --trust-labels"
    )


def _runs(labels: Iterable[tuple[int, LabelStatus]], recent_ms: int, unused: list[LabelCounts]) -> Iterator[_LabelRun]:
    """Ever longer runs of the newest labels, so that months of good ones do not hide a producer that just broke.

    An unmatched label after `recent_ms` may be ahead of its event, so it counts only in the run of all labels.
    """
    totals, ahead = [0] * len(LabelStatus), 0
    for time_ms, status in labels:
        if status is LabelStatus.UNMATCHED and time_ms > recent_ms:
            ahead += 1
            continue
        totals[status] += 1
        bad = totals[LabelStatus.REFUSED] + totals[LabelStatus.UNMATCHED]
        if status is not LabelStatus.PAIRED and bad >= _ENOUGH_LABELS:
            yield _LabelRun(*totals)
    refused, unmatched, paired = totals
    yield _LabelRun(refused, unmatched + ahead, paired)
    # Where labels are rare, few wait at a time, so also count the bad labels that have already expired.
    refused += sum(counts.refused for counts in unused)
    unmatched += sum(counts.unmatched for counts in unused)
    if refused + unmatched >= _ENOUGH_LABELS:
        yield _LabelRun(refused, unmatched + ahead, paired)
