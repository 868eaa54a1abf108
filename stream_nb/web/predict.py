"""Answering `POST /predict` with the scorer's own decoder, model and encoder."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import cast

from fastapi import Request, Response
from pydantic import TypeAdapter, ValidationError

from stream_nb.codec.decode import Decoded, Decoder
from stream_nb.codec.encode import Repeated
from stream_nb.codec.pieces import pieces_of
from stream_nb.codec.validation import Rejection
from stream_nb.data.records import Blobs
from stream_nb.model.settings import ModelSettings
from stream_nb.service.published import PublishedModel
from stream_nb.web.bodies import Body, read_body
from stream_nb.web.live import Live
from stream_nb.web.problems import Problem

MAX_EXPLAINED = 100
MAX_EXPLAINED_PARTS = 100_000  # of one event: the features that the model knows, times its classes
MAX_POSTERIORS = 1 << 20
MAX_ANSWER_BYTES = 64 << 20
_QUICK_BYTES, _QUICK_POSTERIORS = 32 << 10, 1 << 11  # more would hold up the event loop

Answer = bytes | Rejection
_flag = TypeAdapter(bool).validate_python


class Predictor:
    """Scoring costs much the same for one event as for ten, so requests that arrive together make one batch.

    No request waits for others: a batch is what came in one turn of the event loop. Large requests queue for
    one thread and are scored in pieces, which bounds their memory.
    """

    def __init__(self, live: Live) -> None:
        self._live = live
        self._thread = ThreadPoolExecutor(1, "predict")
        self._own = threading.local()  # each thread's decoder
        self._waiting: list[tuple[Body, asyncio.Future[list[Answer]]]] = []

    async def respond(self, request: Request) -> Response:
        explain, body = _wants_explanations(request), await read_body(request)
        texts = await self.answers(self._live.serving, body, explain)
        return Response(b"[%s]" % b",".join(texts) if body.is_list else texts[0], media_type="application/json")

    async def answers(self, published: PublishedModel, body: Body, explain: bool) -> list[bytes]:
        """Each event's prediction as JSON. Any bad event raises a Problem."""
        count, classes = len(body.events), len(published.pipeline.statistics.classes)
        if count > (most := MAX_EXPLAINED if explain else max(MAX_POSTERIORS // classes, 1)):
            raise Problem("too_large", f"the answer to {count:,} events would be too large: send at most {most:,}")
        if explain or body.size > _QUICK_BYTES or count * classes > _QUICK_POSTERIORS:
            answers = await asyncio.wrap_future(self._thread.submit(self._score, published, [body], explain))
        else:
            answers = await self._join_batch(published, body)
        if Rejection in map(type, answers):
            body.refuse_any({i: answer for i, answer in enumerate(answers) if isinstance(answer, Rejection)})
        return cast(list[bytes], answers)

    def _join_batch(self, published: PublishedModel, body: Body) -> asyncio.Future[list[Answer]]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._score_waiting, published)
        self._waiting.append((body, loop.create_future()))
        return self._waiting[-1][1]

    def _score_waiting(self, published: PublishedModel) -> None:
        waiting, self._waiting = [each for each in self._waiting if not each[1].cancelled()], []
        try:
            answers = iter(self._score(published, [body for body, _ in waiting], explain=False))
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
        else:
            for body, future in waiting:
                future.set_result(list(islice(answers, len(body.events))))

    def _score(self, published: PublishedModel, bodies: list[Body], explain: bool) -> list[Answer]:
        """One answer for each event. An event without an id gets its position in its request."""
        events = Blobs.of(list(chain.from_iterable(body.events for body in bodies)))
        positions = [i for body in bodies for i in range(len(body.events))]
        decoder, answers, size = self._decoder_for(published.pipeline.settings), list[Answer](), 0
        for first, piece in pieces_of(events, 1 if explain else None):
            decoded = decoder.decode(piece)
            if None in (ids := decoded.ids):
                rows = decoded.rows.tolist()
                ids = [positions[first + row] if id is None else id for row, id in zip(rows, ids, strict=True)]
            if explain:
                _check_explanation_size(published, decoded)
            if ids:
                repeated = Repeated.of(decoded, ids)
                predictions = published.encoder.predictions(repeated, decoded.features, self._live.settings, explain)
                answers += cast(list[Answer], predictions.tolist())
                size += len(predictions.data)
            for row in sorted(decoded.rejections):
                answers.insert(first + row, decoded.rejections[row])
            if size > MAX_ANSWER_BYTES and len(bodies) == 1:  # requests that share a batch are small
                raise Problem("too_large", f"the answer exceeds {MAX_ANSWER_BYTES:,} bytes: send shorter lists")
        return answers

    def _decoder_for(self, settings: ModelSettings) -> Decoder:
        own = self._own
        if getattr(own, "kinds", None) != (kinds := (settings.numeric, settings.features)):
            own.kinds, own.decoder = (
                kinds,
                Decoder(labelled=False, settings=settings, output=self._live.settings.output),
            )
        return cast(Decoder, own.decoder)


def _check_explanation_size(published: PublishedModel, decoded: Decoded) -> None:
    statistics = published.pipeline.statistics
    known = sum(map(statistics.features.__contains__, decoded.features.names))
    if known > (most := MAX_EXPLAINED_PARTS // len(statistics.classes)):
        raise Problem("too_large", f"an explanation of {known:,} features would be too large: the limit is {most:,}")


def _wants_explanations(request: Request) -> bool:
    try:
        return bool(request.scope["query_string"]) and _flag(request.query_params.get("explain", False))
    except ValidationError:
        raise Problem("bad_value", "explain: write true or false") from None
