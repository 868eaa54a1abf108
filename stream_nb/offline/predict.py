"""A file's predictions, as the prediction topic would hold them or as a table."""

import logging
from collections.abc import Iterable, Iterator

import polars as pl

from stream_nb.codec.decode import Decoder
from stream_nb.codec.encode import PredictionEncoder
from stream_nb.errors import Refusal
from stream_nb.files import Chunk
from stream_nb.files.spreadsheet import as_csv
from stream_nb.model.batch import Batch
from stream_nb.model.naive_bayes import NaiveBayes
from stream_nb.model.values import label_text
from stream_nb.offline.events import Reject, decoded
from stream_nb.offline.model_file import version

_log = logging.getLogger(__name__)


def predictions(model: NaiveBayes, chunks: Iterable[Chunk], explain: bool, bad: Reject) -> Iterator[bytes]:
    """JSON lines, several at a time."""
    classifier = model.classifier
    encoder = PredictionEncoder(_labels(model), version(model))
    for ids, features in _events(model, chunks, bad):
        posteriors = classifier.posteriors(features)
        explanations = classifier.explain(features) if explain else None
        values = encoder.encode(ids, classifier.decide(posteriors), posteriors, explanations)
        yield b"\n".join(filter(None, values.tolist())) + b"\n"


def predictions_as_csv(model: NaiveBayes, chunks: Iterable[Chunk], bad: Reject) -> Iterator[bytes]:
    classifier, labels = model.classifier, _labels(model)
    for part, (ids, features) in enumerate(_events(model, chunks, bad)):
        posteriors = classifier.posteriors(features)
        chosen = [labels[column] if column >= 0 else None for column in classifier.decide(posteriors).tolist()]
        columns = {"id": [str(id_) for id_ in ids], "label": pl.Series(chosen, dtype=pl.String)}
        columns |= {f"p({label})": pl.Series(posteriors[:, i]) for i, label in enumerate(labels)}
        yield as_csv(pl.DataFrame(columns), first=part == 0)


def _labels(model: NaiveBayes) -> list[str]:
    if not model.classifier.labels:
        raise Refusal("the model has learned nothing: fit it on events that have a weight above 0")
    return [label_text(label) for label in model.classifier.labels]


def _events(model: NaiveBayes, chunks: Iterable[Chunk], bad: Reject) -> Iterator[tuple[list[object], Batch]]:
    """Ids and features. An event without an id goes by its line number."""
    absent = set(model.statistics.features)
    for events, lines in decoded(chunks, Decoder(False, model.settings), bad):
        absent.difference_update(events.features.names)
        ids = [line if id_ is None else id_ for id_, line in zip(events.ids, lines.tolist(), strict=True)]
        yield ids, events.features
    if absent:
        _log.warning("the file lacks %d of the model's features, such as %r", len(absent), min(absent))
