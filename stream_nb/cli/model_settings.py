"""The commands `model import`, `model set` and `model unset`."""

import hashlib
import logging
from contextlib import closing
from pathlib import Path

from stream_nb.cli.decision import print_decision
from stream_nb.cli.output import plain, print_json
from stream_nb.errors import Refusal
from stream_nb.model.notices import NoticeLog
from stream_nb.model.settings import ModelSettings
from stream_nb.model.storage import applied_skips
from stream_nb.offline.model_file import load, version
from stream_nb.service import Service
from stream_nb.service.importing import import_model
from stream_nb.service.scoring import clear_scoring, store_scoring
from stream_nb.settings import Settings

log = logging.getLogger(__name__)


def import_file(settings: Settings, model_file: Path, as_json: bool = False) -> None:
    model, data = load(model_file, settings.model), model_file.read_bytes()
    if {skip.digest() for skip in settings.event_skips} - applied_skips(data):
        raise Refusal(
            f"{model_file} was learned without a [[skip]] of this config, so it may hold those events: "
            "run `stream-nb fit` on the history with this config, and import the result"
        )
    with closing(Service(settings).connect()) as transport:
        is_new = import_model(transport, settings, model, version(model), hashlib.sha256(data).hexdigest())
    NoticeLog().say(model.notices())
    for name, value in vars(model.settings).items():
        if value != getattr(settings.model, name):
            log.warning("the file has %s = %r: put that under [model] in the config of %s", name, value, settings.name)
    if as_json:
        print_json({"name": settings.name, "model_version": version(model), "classes": len(model.labels)})
    elif not is_new:
        print(f"Nothing changed: {settings.name} has imported {plain(model_file)} already.")
    else:
        print(f"{settings.name} starts from {plain(model_file)}: version {version(model):,}. Learners add to it.")


def store(settings: Settings, as_json: bool = False) -> None:
    if not (scoring := settings.model.scoring_settings()) and settings.model == ModelSettings():
        raise Refusal("no setting is given: name a --config with a [model] table, or run `stream-nb model unset`")
    with closing(Service(settings).connect()) as transport:
        model = store_scoring(transport, settings).pipeline
    NoticeLog().say(model.notices())
    if not model.labels:
        log.warning(
            "the name %s is new and has no model. If you meant another, `stream-nb model list` shows the names, and "
            "`stream-nb model delete --name %s` removes this one",
            *[settings.name] * 2,
        )
    if as_json:
        print_json({"settings": scoring, "decision": model.classifier.decision.in_force()})
    elif not model.labels:
        print(f"Once {settings.name} has learned, it will score with {', '.join(scoring) or 'the defaults'}.")
    else:
        print(f"Every process of {settings.name} now scores with {', '.join(scoring) or 'the defaults'}.")
        print_decision(model.classifier.decision.in_force())


def clear(settings: Settings, as_json: bool = False) -> None:
    with closing(Service(settings).connect()) as transport:
        clear_scoring(transport, settings)
    if as_json:
        print_json({"settings": None})
    else:
        print(f"Each process of {settings.name} scores with its own settings.")
