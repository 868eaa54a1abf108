"""The `evaluate` command."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stream_nb.cli.hints import print_hints
from stream_nb.cli.input_file import BadRows, check_output, read_with_progress
from stream_nb.cli.output import print_json, print_table, progress_bar
from stream_nb.data.batch import Batch, LabelledBatch
from stream_nb.files import Layout
from stream_nb.model.kinds.hints import SAMPLE_EVENTS, hints
from stream_nb.model.notices import NoticeLog
from stream_nb.offline.batches import fit, labelled
from stream_nb.offline.delay import Delay
from stream_nb.offline.evaluate import cross_validated, prequential
from stream_nb.offline.layouts import as_declared
from stream_nb.offline.model_file import replacing
from stream_nb.offline.predict import ScoreWriter
from stream_nb.quality.evaluation import Evaluation
from stream_nb.quality.ranking import Binary
from stream_nb.settings import Settings
from stream_nb.web.report import HtmlReport

_WIDEST_MATRIX = 10
_MISTAKES = 20
_BASELINES = {"majority": "the majority class", "repeat_last": "repeating the last label"}


def main(
    settings: Settings,
    file: str,
    label_delay: int | str = 0,
    folds: int | None = None,
    seed: int = 0,
    positive: str | None = None,
    report: Path | None = None,
    predictions: Path | None = None,
    as_json: bool = False,
    **layout: Any,
) -> None:
    keep = settings.output.keep if predictions else ()
    bad, typed = BadRows(), as_declared(Layout(keep=keep, **layout), settings.model)
    for option, output in (("--report", report), ("--predictions", predictions)):
        if output:
            check_output(output, file, option)
    charts = HtmlReport(report, Path(file), settings.model) if report else None
    sample, delay = list[Batch](), Delay.parse(label_delay)
    with ExitStack() as stack:
        chunks = stack.enter_context(closing(read_with_progress(file, typed, "Reading" if folds else "Evaluating")))
        writer = ScoreWriter(stack.enter_context(replacing(predictions)), settings) if predictions else None
        note, write = (writer.note, writer.write) if writer else (None, None)
        batches = _sampled(labelled(chunks, settings, bad, bool(delay.duration), note), sample)
        if charts:
            batches = charts.watch(batches)
        if folds:
            everything = list(batches)
            with progress_bar("Evaluating") as show:
                result = cross_validated(everything, settings.model, folds, seed, positive, show, write)
            model = fit(everything, settings.model)
        else:
            result = prequential(batches, model := fit([], settings.model), delay, positive, write)
    NoticeLog().say(notices := model.notices())
    feature_hints = hints(sample, model.classifier)
    if as_json:
        advice = {"hints": feature_hints, "notices": [notice._asdict() for notice in notices]}
        print_json({**asdict(result), "bad_rows": bad.count, **advice})
    else:
        _print(result)
        print_hints(feature_hints, "put this in a TOML file and pass it with --config")
    if charts:
        charts.write(result)
    bad.require_none()


def _sampled(batches: Iterator[LabelledBatch], sample: list[Batch]) -> Iterator[LabelledBatch]:
    """Yield every batch, and append the features of the first few to `sample`."""
    for batch in batches:
        if sum(map(len, sample)) < SAMPLE_EVENTS:
            sample.append(batch.features)
        yield batch


def _print(result: Evaluation) -> None:
    figures = [
        ("accuracy", f"{result.accuracy:.2%}"),
        *((f"  of {_BASELINES[name]}", f"{accuracy:.2%}") for name, accuracy in result.baselines.items()),
        ("macro F1", f"{result.macro_f1:.4f}"),
        ("macro recall", f"{result.macro_recall:.4f}"),
        ("log loss, nats", f"{result.log_loss:.4f}"),
        ("events given no label", f"{result.undecided:,}"),
    ]
    if binary := result.binary:
        figures.append(("ROC AUC", f"{binary.roc_auc:.4f}"))
        figures.append((f"average precision of {binary.positive}", f"{binary.average_precision:.4f}"))
    print_table(f"{result.events:,} events, {result.method}", ["measure", "value"], figures)
    print_table(
        "Classes",
        ["class", "events", "precision", "recall", "F1"],
        [(label, c.events, *_fixed(c.precision, c.recall, c.f1)) for label, c in result.classes.items()],
    )
    _print_confusion(result.confusion)
    if binary:
        _print_thresholds(binary)


def _print_confusion(confusion: dict[str, dict[str, int]]) -> None:
    if len(confusion) <= _WIDEST_MATRIX:
        rows = [(truth, *(guesses.get(label, 0) for label in confusion)) for truth, guesses in confusion.items()]
        print_table("Confusion: true classes down, predicted across", ["", *confusion], rows)
        return
    mistakes = [(truth, guess, n) for truth, row in confusion.items() for guess, n in row.items() if guess != truth]
    mistakes.sort(key=lambda mistake: -mistake[2])
    print_table("The commonest mistakes (--json has all)", ["true", "predicted", "events"], mistakes[:_MISTAKES])


def _print_thresholds(binary: Binary) -> None:
    print_table(
        f"Flagging {binary.positive} once its posterior reaches a threshold",
        ["threshold", "flagged", "precision", "recall", "F1", "false positive rate"],
        [
            (t.threshold, t.flagged, *_fixed(t.precision, t.recall, t.f1, t.false_positive_rate))
            for t in binary.thresholds
        ],
    )


def _fixed(*shares: float | None) -> list[str]:
    return [f"{share or 0:.4f}" for share in shares]
