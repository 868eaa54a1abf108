"""Working out a first config from a sample of the data, for the `init` command."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from stream_nb.codec.decode import Decoded, Decoder
from stream_nb.data.records import Blobs
from stream_nb.errors import Refusal
from stream_nb.init.leaks import leaks
from stream_nb.init.sample import Sample
from stream_nb.init.shape import fields_of
from stream_nb.init.trial import Trial, compare, in_fair_order
from stream_nb.model.kinds.hints import SAMPLE_EVENTS, hints
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.settings import Kind, ModelSettings
from stream_nb.settings import Settings
from stream_nb.settings.fields import Fields

FEWEST_EVENTS, FEWEST_OF_A_CLASS = 10, 30
_WORTH_DECLARING: dict[str, Kind] = {"text": "text", "key": "key"}  # the model needs many events to recognise these


@dataclass(frozen=True)
class Proposal:
    fields: Fields
    parts: dict[str, str]  # the paths of the label, the id and whichever other parts the records have
    model: ModelSettings
    kinds: dict[str, str]  # how the model reads each feature that is not ignored
    reasons: dict[str, str]  # for the features that are ignored, or declared on a guess
    trial: Trial
    notes: list[str]


def propose(sample: Sample, unlabelled: list[bytes], given: Mapping[str, str], settings: Settings) -> Proposal:
    """`unlabelled` are records of the topic to be scored, and `given` the paths that the user named."""
    fields = fields_of(sample.values, {**given, **sample.parts}, settings)
    values = Blobs.of(sample.values)
    decoded = Decoder(True, settings.model, fields).decode(values)
    notes = [*sample.notes, *_check(decoded, settings)]
    events, order_note = in_fair_order(decoded.labelled(timed=True))

    to_score = Blobs.of(unlabelled or (sample.values if fields.mixed else []))
    scored = Decoder(False, settings.model, fields).decode(to_score)
    known = scored.features.to_dicts()
    if unlabelled and not any(set(decoded.features.names).intersection(row) for row in known):
        notes.append(f"No record of {settings.unlabelled_topic} could be scored: both topics need the same shape.")
        known = []
    rows = events.features.to_dicts()
    reasons = {k: why for k, why in leaks(rows, events.labels, known).items() if k not in settings.model.features}
    if reasons and all(name in reasons for row in rows for name in row):
        notes.append("Each feature alone gives the label away, so none is ignored: check that scorers will have them.")
        reasons = {}
    declared: dict[str, Kind] = dict.fromkeys(reasons, "ignore")

    textbook = Pipeline(replace(settings.model, adaptive=False))
    textbook.learn(events)
    kinds = {name: feature["kind"] for name, feature in textbook.summary()["features"].items()}
    for hint in hints([decoded.features[:SAMPLE_EVENTS]], textbook.classifier):
        if hint.feature not in declared:
            declared[hint.feature], reasons[hint.feature] = hint.kind, f"looks like {hint.looks_like}"
    declared = {name: _WORTH_DECLARING[kind] for name, kind in kinds.items() if kind in _WORTH_DECLARING} | declared
    model = replace(settings.model, features=declared | settings.model.features)

    # Decoded again, so that what is measured is what the config will do.
    trial = compare(in_fair_order(Decoder(True, model, fields).decode(values).labelled(timed=True))[0], model)
    kinds = {name: kind for name, kind in (kinds | model.features).items() if kind != "ignore"}
    notes += filter(None, [order_note])
    if not trial.beats_baseline:
        notes.append("Neither model beats the majority baseline: the features say little, or the sample is too small.")
    present = [part for part, column in decoded.parts.items() if any(value is not None for value in column)]
    parts = {part: getattr(fields, part) for part in present if getattr(fields, part)}
    return Proposal(fields, parts, replace(model, adaptive=trial.best == "adaptive"), kinds, reasons, trial, notes)


def _check(decoded: Decoded, settings: Settings) -> list[str]:
    """Refuses a sample that nothing can be measured on, and returns notes on one that is only weak."""
    notes, count = [], len(decoded.rows)
    if decoded.rejections:
        [(reason, _)] = Counter(why.reason for why in decoded.rejections.values()).most_common(1)
        notes.append(f"{len(decoded.rejections):,} sampled records would be dead letters, most because {reason}.")
    if count < FEWEST_EVENTS:
        raise Refusal(" ".join([f"init needs {FEWEST_EVENTS} labelled events or more, and found {count}.", *notes]))
    if not np.any([len(part.entries().rows) for part in decoded.features.parts]):
        raise Refusal("the records have no field left as a feature: check --label, --id and --timestamp")
    classes = Counter(decoded.labels())
    if len(classes) == 1:
        raise Refusal(f"every sampled event has the label {next(iter(classes))!r}: check --label, or give more data")
    if len(classes) > min(settings.max_classes, max(count // 2, FEWEST_EVENTS)):
        raise Refusal(f"{count:,} events have {len(classes):,} different labels: check --label, or raise max_classes")
    rarest, fewest = classes.most_common()[-1]
    if fewest < FEWEST_OF_A_CLASS:
        notes.append(f"The sample has only {fewest} of the class {rarest!r}, so the figures are rough.")
    return notes
