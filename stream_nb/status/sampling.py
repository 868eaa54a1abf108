"""A bounded sample of the newest labelled events."""

from stream_nb.codec.decode import Decoded, Decoder
from stream_nb.codec.skips import SkipMatcher
from stream_nb.data.records import Blobs
from stream_nb.service.published import PublishedModel
from stream_nb.settings.skips import Skipped
from stream_nb.transport import Span, Transport, read_spans

SAMPLE_EVENTS, SAMPLE_BYTES = 2000, 16 << 20


def newest_events(
    transport: Transport, topic: str, published: PublishedModel, count: int = SAMPLE_EVENTS, after_ms: int = -2
) -> Decoded:
    """The valid events among the newest `count` records, taken evenly from the partitions and sent after `after_ms`.

    The records are decoded with the settings that the published model was learned with. Its skips apply too.
    """
    spans = {p: span for p, span in transport.spans(topic).items() if span.start < span.end}
    shares = len(spans) or 1
    tails = {p: Span(max(start, end - max(count // shares, 1)), end) for p, (start, end) in spans.items()}
    values: list[bytes | None] = []
    room = dict.fromkeys(spans, SAMPLE_BYTES // shares)
    decoder = Decoder(True, published.pipeline.settings, published.places)
    matcher = SkipMatcher([Skipped(**bounds) for bounds in published.shape.get("skip", ())], published.places)
    for records in read_spans(transport, topic, tails):
        wanted = records.timestamps_ms > after_ms
        if matcher.skips:
            decoded = decoder.decode(records.values)
            wanted[decoded.rows] &= ~matcher.covered_in_topic(records, decoded).any(axis=0)
        fresh = records.values[wanted]
        values += fresh[fresh.lengths.cumsum() <= room[records.partition]].tolist()
        room[records.partition] -= int(fresh.lengths.sum())
    return decoder.decode(Blobs.of(values))
