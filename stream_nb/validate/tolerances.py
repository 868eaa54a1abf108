"""Tolerances, and the outcome of comparing many pairs of numbers."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from stream_nb.model.stats.forgetting import FLOOR
from stream_nb.validate.report import Outcome

RELATIVE = 1e-9
POSTERIORS = 1e-6
FORGOTTEN = 100 * FLOOR  # the most that a count may lose, as every shard drops faded cells repeatedly
FADED = 1000 * FORGOTTEN  # below this count, that loss shows in means, variances and posteriors


class Pair(NamedTuple):
    place: str
    ours: float
    theirs: float
    tolerance: float


def count_pairs[Key](
    ours: Mapping[Key, float], theirs: Mapping[Key, float], place: Callable[[Key], str], slack: float
) -> Iterator[Pair]:
    """Whole counts must match exactly, because whole weights add up exactly in any order."""
    for key in {**theirs, **ours}:
        mine, its = ours.get(key, 0.0), theirs.get(key, 0.0)
        whole = mine % 1 == its % 1 == 0 and its < 2**53
        yield Pair(place(key), mine, its, slack + (0.0 if whole else RELATIVE * its))


def outcome_of(pairs: list[Pair]) -> tuple[Outcome, str]:
    if not pairs:
        return "not compared", "there are none"
    if wrong := [pair for pair in pairs if not abs(pair.ours - pair.theirs) <= pair.tolerance]:
        return "failed", "{:,} of {:,} differ, such as {}: {!r} against {!r}".format(len(wrong), len(pairs), *wrong[0])
    return "passed", f"{len(pairs):,} agree, to {max(abs(pair.ours - pair.theirs) for pair in pairs):.1e}"
