"""The `status` command."""

from contextlib import closing

from stream_nb.cli.output import plain, print_json, print_table
from stream_nb.service import Service
from stream_nb.settings import Settings
from stream_nb.status import RECENT_S, status


def show(settings: Settings, as_json: bool = False) -> None:
    with closing(Service(settings).connect()) as transport:
        found = status(transport, settings)
    if as_json:
        print_json(found)
        return
    saved = "nothing saved yet" if found.model_age_s is None else f"saved {duration(found.model_age_s)} ago"
    inputs = [found.learners, found.scorers]
    print_table(
        f"Model {found.name}, version {found.model_version:,}, {saved}",
        ["topic", "lag", "arriving/s", "processed/s", "retention headroom"],
        [(i.topic, i.lag, round(i.arriving_per_s), round(i.processed_per_s), duration(i.headroom_s)) for i in inputs],
    )
    rows = [(None if p.partition else i.topic, p.partition, p.position, p.lag) for i in inputs for p in i.partitions]
    print_table("Partitions", ["topic", "partition", "position", "lag"], rows)
    if found.dead_letters:
        print_table(
            "The newest dead letters",
            ["from", "cause", "count", f"in {duration(RECENT_S)}", "latest reason"],
            [(d.topic, d.cause, d.count, d.recent, d.latest_reason) for d in found.dead_letters],
        )
    for warning in found.warnings:
        print(f"WARNING: {plain(warning)}")


def duration(seconds: float | None) -> str:
    """
    >>> duration(1.26), duration(300), duration(604_800), duration(None)
    ('1.3 s', '5 min', '7 days', 'unlimited')
    """
    if seconds is None:
        return "unlimited"
    size, unit = next(((n, u) for n, u in ((86_400, "days"), (3600, "h"), (60, "min")) if seconds >= 2 * n), (1, "s"))
    return f"{round(max(seconds, 0) / size, 1):g} {unit}"
