"""The `model` command."""

import math
from typing import Any

from stream_nb.cli.output import print_json, print_table
from stream_nb.service import Service
from stream_nb.settings import Settings


def show(settings: Settings, as_json: bool = False) -> None:
    published = Service(settings).published()
    summary = published.model.summary()
    if as_json:
        print_json({"model_version": published.version, **summary})
        return
    priors = published.model.classifier.priors.tolist()
    classes = [(*entry, prior) for entry, prior in zip(summary["classes"].items(), priors, strict=True)]
    print_table(f"Model {settings.name}, version {published.version:,}", ["class", "weight", "prior"], classes)
    _print_numbers(summary["features"])


def _print_numbers(features: dict[str, Any]) -> None:
    rows = [
        (None if i else name, label, curve["count"], curve["mean"], math.sqrt(curve["variance"]))
        for name, kinds in features.items()
        for i, (label, curve) in enumerate(kinds.get("gaussian", {}).items())
    ]
    if rows:
        print_table("Numbers", ["feature", "class", "count", "mean", "deviation"], rows)
