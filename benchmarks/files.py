"""The file commands as whole processes, start-up included, against short scripts on pandas, scikit-learn and river."""

import statistics
import sys

import polars as pl

from benchmarks import peers
from benchmarks.bench import COMMAND, Figure
from benchmarks.streams import Stream

CASES = {
    "csv": (1000, 1_000_000),
    "jsonl": (300_000,),
    "parquet": (1_000_000,),
}
MOST_EVALUATED = 50_000


def write(folder, count, kind):
    X, y = Stream().matrix(count)
    table = pl.DataFrame(X.round(4)).with_columns(label="c" + pl.Series(y).cast(pl.String))
    path = folder / f"{count}.{kind}"
    getattr(table, f"write_{kind.replace('jsonl', 'ndjson')}")(path)
    return path


def compare(bench, command, count, kind):
    file, ours, theirs = write(bench.folder, count, kind), bench.folder / "ours.model", bench.folder / "theirs.model"
    flags = {"fit": ["-o", ours], "predict": ["--model", ours], "evaluate": []}[command]
    programs = [*COMMAND, command, file, *flags], [sys.executable, peers.HERE / "scripts.py", command, file, theirs]
    rounds = [[bench.timed(*program).seconds for program in programs] for _ in range(bench.rounds)]
    ours_s, theirs_s = map(statistics.median, zip(*rounds, strict=True))
    peer = "river" if command == "evaluate" else "pandas and scikit-learn"
    return Figure(f"{command}, {count:,} rows of {kind}", ours_s, "s", peer, theirs_s)


def run(bench):
    for kind, counts in CASES.items():
        for count in counts if bench.wants(kind) else ():
            yield compare(bench, "fit", count, kind)
            yield compare(bench, "predict", count, kind)
            if kind == "csv":
                yield compare(bench, "evaluate", min(count, MOST_EVALUATED), kind)
