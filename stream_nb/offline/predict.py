"""A file's predictions, as the prediction topic would hold them."""

import logging
from collections.abc import Iterable, Iterator

from stream_nb.codec.decode import Decoder
from stream_nb.codec.encode import PredictionEncoder
from stream_nb.errors import Refusal
from stream_nb.files import Chunk
from stream_nb.model.naive_bayes import NaiveBayes
from stream_nb.model.values import label_text
from stream_nb.offline.events import Reject, decoded
from stream_nb.offline.model_file import version

_log = logging.getLogger(__name__)


def predictions(model: NaiveBayes, chunks: Iterable[Chunk], explain: bool, bad: Reject) -> Iterator[bytes]:
    """JSON lines, several at a time. An event without an id goes by its line number."""
    classifier = model.classifier
    if not classifier.labels:
        raise Refusal("the model has learned nothing: fit it on events that have a weight above 0")
    encoder = PredictionEncoder([label_text(label) for label in classifier.labels], version(model))
    absent = set(model.statistics.features)
    for events, lines in decoded(chunks, Decoder(False, ["id"], model.settings), bad):
        absent.difference_update(events.features.names)
        ids = [line if id_ is None else id_ for id_, line in zip(events.fields["id"], lines.tolist(), strict=True)]
        posteriors = classifier.posteriors(events.features)
        explanations = classifier.explain(events.features) if explain else None
        values = encoder.encode(ids, classifier.decide(posteriors), posteriors, explanations)
        yield b"\n".join(filter(None, values.tolist())) + b"\n"
    if absent:
        _log.warning("the file lacks %d of the model's features, such as %r", len(absent), min(absent))
