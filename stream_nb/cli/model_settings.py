"""The commands `model import`, `model set` and `model unset`."""

import hashlib
import logging
from contextlib import closing
from pathlib import Path

from stream_nb.cli.decision import print_decision
from stream_nb.cli.output import plain, print_json
from stream_nb.data.values import label_key
from stream_nb.errors import Refusal
from stream_nb.model.settings import ModelSettings
from stream_nb.offline.model_file import load, version
from stream_nb.service import Service
from stream_nb.service.importing import import_model
from stream_nb.service.scoring import clear_scoring, store_scoring
from stream_nb.settings import Settings

log = logging.getLogger(__name__)


def import_file(settings: Settings, model_file: Path, as_json: bool = False) -> None:
    model = load(model_file, settings.model)
    with closing(Service(settings).connect()) as transport:
        import_model(transport, settings, model, version(model), hashlib.sha256(model_file.read_bytes()).hexdigest())
    for name, value in vars(model.settings).items():
        if value != getattr(settings.model, name):
            log.warning("the file has %s = %r: put that under [model] in the config of %s", name, value, settings.name)
    if as_json:
        print_json({"name": settings.name, "model_version": version(model), "classes": len(model.labels)})
    else:
        print(f"{settings.name} starts from {plain(model_file)}: version {version(model):,}. Learners add to it.")


def store(settings: Settings, as_json: bool = False) -> None:
    if not (scoring := settings.model.scoring_settings()) and settings.model == ModelSettings():
        raise Refusal("no setting is given: name a --config with a [model] table, or run `stream-nb model unset`")
    with closing(Service(settings).connect()) as transport:
        model = store_scoring(transport, settings).pipeline
    known = set(map(label_key, model.labels))
    for name in ("alert_rate", "thresholds"):
        for label in sorted(scoring.get(name, {}).keys() - known) if known else ():
            log.warning("%s names %r, which is none of the model's classes", name, label)
    if as_json:
        print_json({"settings": scoring, "decision": model.classifier.decision.in_force()})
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
