"""The routes of the dashboard's Try it: the fields to offer, and a prediction with what it did not use."""

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool

from stream_nb.data.values import flat_features
from stream_nb.model.classifier import Classifier
from stream_nb.model.kinds.readings import NO_EVIDENCE
from stream_nb.model.settings import NUMERIC_KINDS
from stream_nb.web.bodies import read_body
from stream_nb.web.live import Live
from stream_nb.web.predict import Predictor
from stream_nb.web.problems import Problem
from stream_nb.web.unused import unused_features


def routes(live: Live, predictor: Predictor) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/dashboard/fields")
    def fields() -> Response:
        """The features that can give evidence."""
        classifier = live.follower.serving.pipeline.classifier
        names = tuple(classifier.likelihoods.estimates.statistics.features)
        kinds = zip(names, classifier.likelihoods.readings.of_features(names), strict=True)
        found = [{"name": n, "kind": k, "numeric": k in NUMERIC_KINDS} for n, k in kinds if k not in NO_EVIDENCE]
        return Response(msgspec.json.encode(found), media_type="application/json")

    @router.post("/dashboard/trial")
    async def trial(request: Request) -> Response:
        """A refusal is an answer here, since a browser would log any other status than 200 as an error."""
        try:
            body, published = await read_body(request), live.serving
            if body.is_list:
                raise Problem("wrong_shape", "give one event, not a list")
            [prediction] = await predictor.answers(published, body, explain=True)
        except Problem as problem:
            return Response(msgspec.json.encode({"refusal": problem.failure.detail}), media_type="application/json")
        found = await run_in_threadpool(_use_of_features, published.pipeline.classifier, body.events[0])
        answer = {"prediction": msgspec.Raw(prediction), **found}
        return Response(msgspec.json.encode(answer), media_type="application/json")

    return router


def _use_of_features(classifier: Classifier, event: bytes) -> dict[str, object]:
    given = flat_features(from_json(event)["features"])
    unused = unused_features(classifier, given)
    return {"unused": unused, "used": len(given) - len(unused)}
