"""The `fit` command."""

from contextlib import closing
from pathlib import Path
from typing import Any

from stream_nb.cli.input_file import BadRows, check_output, read_with_progress
from stream_nb.cli.model import write
from stream_nb.files import Layout
from stream_nb.model.notices import NoticeLog
from stream_nb.offline import batches
from stream_nb.offline.delay import Delay
from stream_nb.offline.layouts import as_declared
from stream_nb.offline.model_file import version
from stream_nb.settings import Settings


def main(
    settings: Settings, file: str, path: Path, label_delay: int | str = 0, as_json: bool = False, **layout: Any
) -> None:
    check_output(path, file, "-o")
    delay = Delay.parse(label_delay)
    bad, typed = BadRows(), as_declared(Layout(**layout), settings.model)
    with closing(read_with_progress(file, typed, "Learning", 1 << 16)) as chunks:
        model = batches.fit(batches.labelled(chunks, settings, bad, bool(delay.duration)), settings.model, delay)
    NoticeLog().say(model.notices())
    write(model, version(model), {skip.digest() for skip in settings.event_skips}, path, as_json)
    bad.require_none()
