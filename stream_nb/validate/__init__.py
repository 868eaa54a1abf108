"""Compares the published model with river, scikit-learn and a direct count, each learned from the labelled topic."""

from collections.abc import Callable

from stream_nb.errors import Refusal
from stream_nb.model.notices import feature_notices
from stream_nb.service.follower import read_snapshots
from stream_nb.service.published import PublishedModel
from stream_nb.service.snapshots.index import SCORING
from stream_nb.settings import Settings
from stream_nb.transport import Transport
from stream_nb.validate.compare import codes_of, compare
from stream_nb.validate.history import History, gaps, replay
from stream_nb.validate.report import Check, Validation

__all__ = ["Check", "Validation", "validate"]


def validate(
    transport: Transport, settings: Settings, on_progress: Callable[[int, int], None] = lambda done, total: None
) -> Validation:
    snapshots = read_snapshots(transport, settings.model_topic)
    published = PublishedModel.of_parts(snapshots.shards(), None, snapshots.notes.get(SCORING), settings)
    report = Validation(
        published.version, [Check("snapshots", "checksums", "failed", text) for text in snapshots.damage()]
    )
    if imported := snapshots.imported():  # the rest of the report is about what learners have added
        report.model_version += imported.next_offset
        detail = f"its {imported.state.events:,} events are not in the topic; what learners added is compared"
        report.checks.append(Check("imported model", "batch refit", "not compared", detail))
    if not published.shards and not report.checks:
        raise Refusal(f"{settings.model_topic} holds no model yet: run `stream-nb learn`")
    topic, model = settings.labelled_topic, published.model
    if model.settings.half_life_events:
        obstacles = ["a half-life in events depends on the order across partitions, which is only approximate"]
    elif published.places.envelope and any(s.first_offset < s.upgraded_at for s in published.shards.values()):
        obstacles = ["this model was started by an earlier release, which read envelopes differently"]
    else:
        obstacles = gaps(transport, topic, published.shards)
    report.checks += [Check("history", topic, "not compared", text) for text in obstacles]
    if not obstacles:
        history = History(model.settings, codes_of(model))
        replay(transport, settings, published, history, on_progress)
        compare(model, history, report)
    report.left_out = [notice.message for notice in feature_notices(model.pipeline.classifier)]
    return report
