"""The `predict` command."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from stream_nb.cli.input_file import BadRows, read_with_progress
from stream_nb.errors import Refusal
from stream_nb.files import Layout
from stream_nb.model.notices import NoticeLog
from stream_nb.offline.layouts import as_learned
from stream_nb.offline.model_file import load
from stream_nb.offline.predict import predictions, predictions_as_csv
from stream_nb.settings import Settings


def main(settings: Settings, file: str, model_file: Path, as_csv: bool = False, **layout: Any) -> None:
    if as_csv and settings.explain:
        raise Refusal("explanations do not fit a table: leave out --csv, or turn explain off")
    model, bad = load(model_file, settings.model), BadRows()
    NoticeLog().say(model.notices())
    typed = as_learned(Layout(labelled=False, keep=settings.output.keep, **layout), model)
    # On one terminal, a progress bar would be drawn over the predictions.
    doing = None if sys.stdout.isatty() else "Predicting"
    with closing(read_with_progress(file, typed, doing, model.rows_at_a_time(settings.explain))) as chunks:
        if as_csv:
            parts = predictions_as_csv(model, chunks, settings, bad, timed=bool(typed.timestamp))
        else:
            parts = predictions(model, chunks, settings, bad)
        for lines in parts:
            sys.stdout.buffer.write(lines)
            sys.stdout.buffer.flush()
    bad.require_none()
