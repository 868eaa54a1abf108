"""The `status` command."""

from contextlib import closing

from stream_nb.cli.decision import print_decision
from stream_nb.cli.hints import print_hints
from stream_nb.cli.output import plain, print_json, print_table
from stream_nb.quality.figures import Figures
from stream_nb.service import Service
from stream_nb.settings import Settings
from stream_nb.status import Status, status
from stream_nb.status.comparison import NEAR_RECORDS, Compared
from stream_nb.status.dead_letters import RECENT_S

MOST_CLASSES, MOST_CONFUSIONS, MOST_ALARMS = 20, 10, 10  # rows in the tables; --json lists all
_HEADLINES = ("events", "accuracy", "log loss", "coverage", "right where labelled", "average precision")


def main(settings: Settings, as_json: bool = False) -> None:
    with closing(Service(settings).connect()) as transport:
        found = status(transport, settings)
    if as_json:
        print_json(found)
        return
    saved = "nothing saved yet" if found.model_age_s is None else f"saved {duration(found.model_age_s)} ago"
    if found.pinned is not None:
        print(f"Scorers are pinned to checkpoint {found.pinned}, until `stream-nb model unpin`.\n")
    if found.replaced_by:
        print(f"{found.replaced_by} was promoted in place of {found.name}: the scorers below are its scorers.\n")
    inputs = {"learners": found.learners, "scorers": found.scorers}
    print_table(
        f"Model {found.name}, version {found.model_version:,}, {saved}",
        ["", "topic", "lag", "arriving/s", "processed/s", "retention headroom"],
        [
            (who, i.topic, i.lag, round(i.arriving_per_s), round(i.processed_per_s), duration(i.headroom_s))
            for who, i in inputs.items()
        ],
    )
    rows = [
        (None if p.partition else who, p.partition, p.position, p.lag)
        for who, i in inputs.items()
        for p in i.partitions
    ]
    print_table("Partitions", ["", "partition", "position", "lag"], rows)
    if found.dead_letters:
        print_table(
            "Dead letters",
            ["from", "cause", "count", f"in {duration(RECENT_S)}", "reason"],
            [(d.topic, d.cause, r.count, r.recent, r.latest) for d in found.dead_letters for r in d.reasons],
        )
    if found.quality.overall.events:
        _show_quality(found.quality.overall, found.quality.recent)
    _show_comparison(found)
    print_decision(found.decision)
    _show_drift(found)
    print_hints(found.hints, "add this to the config file, and learn again under a new --name with --labelled-topic")
    for warning in found.warnings:
        print(f"WARNING: {plain(warning)}")


def _show_quality(overall: Figures, recent: Figures) -> None:
    print_table(
        "Live quality: labelled events, graded before they were learned",
        ["", *_HEADLINES],
        [(name, *_headlines(figures)) for name, figures in (("overall", overall), ("recent", recent))],
    )
    lately = {label: (c.precision, c.recall) for label, c in recent.classes.items()}
    rows = [
        (k, round(c.events), c.precision, c.recall, *lately.get(k, (None, None))) for k, c in overall.classes.items()
    ]
    headers = ["class", "events", "precision", "recall", "recent precision", "recent recall"]
    print_table("The commonest classes" if len(rows) > MOST_CLASSES else "Classes", headers, rows[:MOST_CLASSES])
    confusions = [
        (truth, chosen or "(no label)", round(count), round(recent.confusion.get(truth, {}).get(chosen, 0)))
        for truth, row in overall.confusion.items()
        for chosen, count in row.items()
        if chosen != truth
    ]
    if confusions:
        commonest = sorted(confusions, key=lambda row: -row[2])[:MOST_CONFUSIONS]
        print_table("The commonest confusions", ["true", "predicted", "events", "recent"], commonest)
    right = {b.tenth: b.accuracy for b in recent.reliability}
    print_table(
        "Reliability",
        ["confidence", "events", "accuracy", "recent accuracy"],
        [(b.confidence, round(b.events), b.accuracy, right.get(b.tenth)) for b in overall.reliability],
    )


def _show_comparison(found: Status) -> None:
    if not found.comparison:
        return
    print_table(
        f"Names that learn {found.learners.topic}, on its recent events, each graded before it was learned",
        ["name", *_HEADLINES, "the same events?"],
        [(c.name, *_headlines(c.recent), _sameness(c)) for c in found.comparison],
    )


def _headlines(f: Figures) -> tuple[float | None, ...]:
    return round(f.events), f.accuracy, f.log_loss, f.coverage, f.labelled_accuracy, f.average_precision


def _sameness(compared: Compared) -> str:
    if compared.same_events:
        return f"all but {compared.records_apart:,}" if compared.records_apart else "yes"
    if compared.records_apart > NEAR_RECORDS:
        return f"no: {compared.records_apart:,} records apart"
    return "not yet: too few were graded" if compared.same_filters else "no: other skips or filters"


def _show_drift(found: Status) -> None:
    if found.alarms:
        rows = [(f"{a.time:%Y-%m-%d %H:%M:%S}", a.subject, a.before, a.after) for a in found.alarms[-MOST_ALARMS:]]
        print_table("Drift alarms", ["time (UTC)", "in", "before", "after"], rows)
    if found.moved:
        title = f"The features that moved most since checkpoint {found.moved_since}"
        print_table(title, ["feature", "moved", "by"], [(m.feature, m.distance, m.measure) for m in found.moved])


def duration(seconds: float | None) -> str:
    """
    >>> duration(1.26), duration(300), duration(604_800), duration(None)
    ('1.3 s', '5 min', '7 days', 'unlimited')
    """
    if seconds is None:
        return "unlimited"
    size, unit = next(((n, u) for n, u in ((86_400, "days"), (3600, "h"), (60, "min")) if seconds >= 2 * n), (1, "s"))
    return f"{round(max(seconds, 0) / size, 1):g} {unit}"
