"""The `model` and `model export` commands."""

import math
from pathlib import Path
from typing import Any

from stream_nb.cli.output import plain, print_json, print_table
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.storage import applied_skips
from stream_nb.offline.model_file import load, save, version
from stream_nb.settings import Settings
lazy from stream_nb.service import Service  # so that commands on files do not load Kafka's client

_WIDEST_TABLE = 6  # classes side by side
_WORDS = 10


def main(settings: Settings, model_file: Path | None = None, as_json: bool = False) -> None:
    model, model_version, _ = _load_model(settings, model_file)
    summary = model.summary()
    if as_json:
        print_json({"model_version": model_version, **summary})
        return
    priors, features = model.classifier.priors.tolist(), summary["features"]
    classes = [(*entry, prior) for entry, prior in zip(summary["classes"].items(), priors, strict=True)]
    print_table(
        f"Model {model_file or settings.name}, version {model_version:,}", ["class", "weight", "prior"], classes
    )
    print_table("Features", ["feature", "scored as"], [(name, each.get("kind")) for name, each in features.items()])
    if stacking := summary.get("trust"):
        rows = [("(priors)", *stacking["priors"]), *((name, *each) for name, each in stacking["features"].items())]
        print_table("Weight of each memory's evidence", ["feature", *stacking["memories"]], rows)
        rows = [(name, *each.values()) for name, each in stacking["experts"].items()]
        print_table("Weights of the other experts", ["expert", "pieces", "mean", "largest"], rows)
        if rows := [(" & ".join(pair["features"]), pair["weight"]) for pair in stacking["pairs"]]:
            print_table("The strongest pairs", ["pair", "weight"], rows)
    _print_numbers(features)
    for name, feature in features.items():
        if "text" in feature:
            _print_words(name, feature["text"])
        if "categorical" in feature:
            _print_categories(name, feature["categorical"], list(summary["classes"]))
    for notice in summary["notices"]:
        print(f"NOTE: {plain(notice['message'])}")


def export(settings: Settings, path: Path, model_file: Path | None = None, as_json: bool = False) -> None:
    write(*_load_model(settings, model_file), path, as_json)


def write(model: Pipeline, model_version: int, skips: set[str], output: Path, as_json: bool) -> None:
    save(model, output, skips)
    classes, features = len(model.statistics.classes), len(model.statistics.features)
    if as_json:
        print_json({"file": str(output), "model_version": model_version, "classes": classes, "features": features})
    else:
        print(f"Wrote {plain(output)}: version {model_version:,}, {classes:,} classes, {features:,} features.")


def _load_model(settings: Settings, model_file: Path | None) -> tuple[Pipeline, int, set[str]]:
    """The model in the file, or else the one on Kafka, with its version and the skips that it was learned under."""
    if model_file:
        model = load(model_file, settings.model)
        return model, version(model), applied_skips(model_file.read_bytes())
    published = Service(settings).published()
    return published.pipeline, published.version, published.applied_skips()


def _print_numbers(features: dict[str, Any]) -> None:
    rows = [
        (None if i else name, label, curve["count"], curve["mean"], math.sqrt(curve["variance"]))
        for name, kinds in features.items()
        for i, (label, curve) in enumerate(kinds.get("gaussian", {}).items())
    ]
    if rows:
        print_table("Numbers", ["feature", "class", "count", "mean", "deviation"], rows)


def _print_categories(name: str, categories: dict[str, Any], labels: list[Any]) -> None:
    values, distinct = categories["values"], categories["distinct"]
    shown = f", of which the {len(values)} commonest that are safe to show" if len(values) < distinct else ""
    title = f"{name}: {distinct:,} values{shown}"
    if len(labels) <= _WIDEST_TABLE:
        rows = [(value, *(_frequency(cells.get(label)) for label in labels)) for value, cells in values.items()]
        print_table(f"{title}, count (likelihood) and log-odds", ["value", *map(str, labels)], rows)
        return
    rows = [
        (None if i else value, label, *cells[label].values())
        for value, cells in values.items()
        for i, label in enumerate(label for label in cells if cells[label]["count"])
    ]
    print_table(title, ["value", "class", "count", "likelihood", "log-odds"], rows)


def _frequency(cell: dict[str, float] | None) -> str:
    return f"{round(cell['count'], 2):,.12g} ({cell['likelihood']:.4g}) {cell['log_odds']:+.1f}" if cell else "0"


def _print_words(name: str, text: dict[str, Any]) -> None:
    rows = [
        (label, ", ".join(f"{word} {log_odds:+.1f}" for word, log_odds in words[:_WORDS]))
        for label, words in text["words"].items()
    ]
    print_table(
        f"{name}: the most informative of {text['distinct']:,} words", ["class", "words and their log-odds"], rows
    )
