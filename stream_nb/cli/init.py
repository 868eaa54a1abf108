"""The `init` command."""

import shlex
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from stream_nb.cli.input_file import check_output, read_with_progress
from stream_nb.cli.output import plain, print_table
from stream_nb.errors import MissingTopic, Refusal
from stream_nb.files import BadRow, Layout
from stream_nb.init import Proposal, propose, sample
from stream_nb.init.config import config_text, secrets_in
from stream_nb.model.kinds.readings import NO_EVIDENCE
from stream_nb.offline.layouts import as_declared
from stream_nb.offline.model_file import replacing
from stream_nb.service import Service
from stream_nb.settings import Settings
from stream_nb.settings.fields import PARTS

_MOST_NAMES = 12
_UNLABELLED_RECORDS = 2000


def main(
    settings: Settings, file: str | None = None, path: Path = Path("stream-nb.toml"), force: bool = False, **layout: Any
) -> None:
    check_output(path, file or "-", "-o")
    if path.exists() and not force:
        raise Refusal(f"{path} exists: give -o another name, or --force to replace it")
    drawn, unlabelled = (_of_file(settings, file, layout), []) if file else _of_topics(settings, layout)
    proposal = propose(drawn, unlabelled, {part: layout[part] for part in PARTS if layout.get(part)}, settings)
    if proposal.fields.mixed and not file and settings.unlabelled_topic == f"{settings.name}.unlabelled":
        settings = settings.model_copy(update={"unlabelled_topic": settings.labelled_topic})
    with replacing(path) as output:
        output.write(config_text(proposal, settings).encode())
    print(f"Sampled {len(drawn.values):,} of {drawn.total:,} {'rows' if file else 'records'}.\n")
    _report(proposal)
    for name in secrets_in(settings):
        print(f"The config leaves out {name}: set STREAM_NB_{name.upper()}.")
    print(f"Wrote {plain(path)}, with the {proposal.trial.best} model. Next:\n")
    for command in _next_commands(proposal, _as_argument(str(path)), file and _as_argument(file), layout):
        print(f"  {plain(shlex.join(['stream-nb', *command]))}")


def _of_file(settings: Settings, file: str, options: dict[str, Any]) -> sample.Sample:
    layout, first, count = as_declared(Layout(**options), settings.model), list[BadRow](), 0

    def reject(rows: list[BadRow]) -> None:
        nonlocal first, count
        first, count = first or rows[:1], count + len(rows)

    with closing(read_with_progress(file, layout, "Sampling", 1 << 16)) as chunks:
        drawn = sample.of_file(chunks, layout, reject)
    for line, reason in first:
        if not drawn.values:
            raise Refusal(f"no row could be used; line {line}: {plain(reason)}")
        drawn.notes.append(f"Bad rows were skipped: {count:,}. The first is line {line}: {reason}.")
    return drawn


def _of_topics(settings: Settings, options: dict[str, Any]) -> tuple[sample.Sample, list[bytes]]:
    if for_files := options.keys() - set(PARTS):
        raise Refusal(f"--{min(for_files)} is for a file: leave it out, or name the file")
    topic, unlabelled = settings.labelled_topic, []
    with closing(Service(settings).connect()) as transport:
        try:
            drawn = sample.of_topic(transport, topic)
        except MissingTopic:
            raise Refusal(f"there is no topic {topic}: name a file, or a topic with --labelled-topic") from None
        if not drawn.values:
            raise Refusal(f"{topic} has no records to sample: send it labelled events first, or name a file")
        if settings.unlabelled_topic != topic:
            with suppress(MissingTopic):  # `run` creates it
                unlabelled = sample.of_topic(transport, settings.unlabelled_topic, _UNLABELLED_RECORDS).values
    return drawn, unlabelled


def _report(proposal: Proposal) -> None:
    names = defaultdict(list)
    for name, kind in proposal.kinds.items():
        names[f"{kind} (not used)" if kind in NO_EVIDENCE else kind].append(name)
    rows = [*proposal.parts.items(), *((kind, _some(each)) for kind, each in names.items())]
    print_table("Fields", ["read as", "fields"], rows)
    if ignored := [pair for pair in proposal.reasons.items() if pair[0] not in proposal.kinds]:
        print_table("Ignored", ["feature", "why"], ignored)
    trial = proposal.trial
    measures = list(trial.figures["textbook"])
    scores = [[name, *(round(figures[each], 4) for each in measures)] for name, figures in trial.figures.items()]
    print_table(f"Test-then-train on {trial.events:,} events", ["model", *measures], scores)
    for note in [*proposal.notes, f"The choice is by {trial.measure}."]:
        print(plain(note))


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _next_commands(proposal: Proposal, path: str, file: str | None, layout: dict[str, Any]) -> list[list[str]]:
    config = ["--config", path]
    serving = [["run", *config], ["status", *config], ["tail", "--from-beginning", *config]]
    if not file:
        return serving
    # Only flags make a column the timestamp of a file, and an `=` lets a value start with a hyphen.
    named = {part: name for part, name in proposal.parts.items() if name != part or part in ("timestamp", "weight")}
    flags = [f"--{flag}={value}" for flag, value in (layout | named).items()]
    return [["evaluate", file, *config, *flags], ["feed", file, *config, *flags], *serving]


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") and path != "-" else path
