"""The adaptive model, test-then-train, on each CSV file in the --data folder, beside the peers that --peers names.

A file needs the column `label`. For the peers, the column `text` is a text, and categorical.json may list each file's
columns of codes. The trees cannot read a text. `--only` matches the name of a file or of a group.
"""

import csv
import gzip
import json
from itertools import islice, pairwise
from pathlib import Path
from statistics import mean

from benchmarks import fraud, peers
from benchmarks.bench import COMMAND, Figure
from tests.support.commands import cli

DRIFTING = ("electricity", "weather", "insects-gradual", "outdoor")
GROUPS = {"drifting": DRIFTING, "correlated": ("segment", "vehicle"), "mixed": ("adult", "credit-g", "sick", "vote")}
FRAUD, DELAY = "card-fraud", 100
ACCURACY, LOSS, LATE = "accuracy", "log loss of known classes", f"accuracy with labels {DELAY} late"
PRECISION = "average precision"
TARGETS = {  # the floor and the goal
    ("drifting", ACCURACY): (87, 89),
    ("drifting", LOSS): (0.32, 0.28),
    ("drifting", LATE): (73, 76),
    ("correlated", ACCURACY): (85.5, 88),
    ("mixed", ACCURACY): (87.5, 89),
    ("sms-spam", ACCURACY): (98.6, 99),
    ("nsmc", ACCURACY): (83, 85),
    ("banking77", ACCURACY): (83.5, 87),
    (FRAUD, PRECISION): (0.66, 0.72),
}


def run(bench):
    config = bench.folder / "adaptive.toml"
    config.write_text("model.adaptive = true")
    paths = {path.name.partition(".")[0]: path for path in sorted(Path(bench.data).glob("*.csv*"))}
    grouped, results = [name for names in GROUPS.values() for name in names], {}
    for group, names in GROUPS.items():
        for name in names:
            if name in paths and (bench.wants(name) or bench.wants(group)):
                results[name] = yield from grade(bench, name, paths[name], config)
        if results.keys() >= set(names):
            yield from means(group, [results[name] for name in names])
    for name in paths:
        if name not in (*grouped, FRAUD) and bench.wants(name):
            yield from grade(bench, name, paths[name], config)
    if FRAUD in paths and bench.wants(FRAUD):
        yield from card_fraud(bench, paths[FRAUD], config)


def grade(bench, name, path, config):
    """Yields one file's figures. Returns, for each measure, ours and the best peer's."""
    table, ours = read_table(name, path), cli("evaluate", path, "--config", config, "--json").json
    baselines = {"the default model": 100 * cli("evaluate", path, "--json").json["accuracy"]}
    if name in DRIFTING:
        baselines["the previous label"] = 100 * sum(a == b for a, b in pairwise(table["labels"])) / len(table["rows"])
    theirs = peer_accuracies(bench, table, 0)
    yield from figures(name, ACCURACY, 100 * ours["accuracy"], baselines | theirs)
    yield from figures(name, LOSS, ours["log_loss_of_known_classes"], {})
    results = {ACCURACY: (100 * ours["accuracy"], theirs), LOSS: (ours["log_loss_of_known_classes"], {})}
    if name in DRIFTING:
        late = cli("evaluate", path, "--config", config, "--label-delay", DELAY, "--json").json
        results[LATE] = 100 * late["accuracy"], peer_accuracies(bench, table, DELAY)
        yield from figures(name, LATE, *results[LATE])
    return {measure: (own, max(others.values(), default=None)) for measure, (own, others) in results.items()}


def means(group, results):
    for measure in results[0]:
        ours, best = zip(*(each[measure] for each in results), strict=True)
        theirs = {} if None in best else {"the best peer on each": mean(best)}
        yield from figures(group, measure, mean(ours), theirs, f"mean of {', '.join(GROUPS[group])}")


def figures(name, measure, ours, theirs, title=None):
    """A row for the floor and the goal, if it has them, and one for each peer."""
    title, unit = f"{title or name}: {measure}", {LOSS: "nats", PRECISION: ""}.get(measure, "%")
    rises = measure != LOSS
    if target := TARGETS.get((name, measure)):
        short = Figure(title, ours, unit, goal=target[0], more_is_better=rises).short
        yield Figure(f"{title} ({'short of the ' * short}floor {target[0]})", ours, unit, "", None, target[1], rises)
    elif not theirs:
        yield Figure(title, ours, unit)
    for peer, figure in theirs.items():
        yield Figure(title, ours, unit, peer, figure, more_is_better=rises)


def card_fraud(bench, path, config):
    """Our time is the whole process's, and includes writing predictions. The forest's is only its loop's."""
    output, flags = bench.folder / "predictions.jsonl", ("--timestamp", "time", "--label-delay", "7d")
    seconds = bench.timed(*COMMAND, "evaluate", path, "--config", config, *flags, "--predictions", output).seconds
    with output.open() as lines:
        scores = {str(each["id"]): each["posteriors"].get("fraud", 0.0) for each in map(json.loads, lines)}
    precision = fraud.average_precision(read_rows(path), scores)
    yield from figures(FRAUD, PRECISION, precision, {"the book's random forest, as published": fraud.BOOK_FOREST})
    title = f"{FRAUD}: evaluate, {len(scores):,} events"
    if "forest" in bench.peers:
        # A tenth of the file is less than the delay, so the forest gets each label at once.
        tenth = read_table(FRAUD, path, len(scores) // 10, without=("id", "time"))
        theirs = run_peer(bench, "forest", tenth, 0)["seconds"]
        yield Figure(title, seconds, "s", f"{peers.LEARNERS['forest']}, on a tenth", theirs, goal=1)
    else:
        yield Figure(title, seconds, "s")


def peer_accuracies(bench, table, delay):
    able = [peer for peer in bench.peers if peer == "wabbit" or "text" not in table["kinds"].values()]
    return {peers.LEARNERS[peer]: 100 * run_peer(bench, peer, table, delay)["accuracy"] for peer in able}


def run_peer(bench, peer, table, delay):
    path = bench.folder / "table"
    path.write_text(as_arff(table) if peer == "patches" else json.dumps(table))
    return json.loads(bench.timed(*peers.learner(peer), path, delay).output.splitlines()[-1])


def read_rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as lines:
        yield from csv.DictReader(lines)


def read_table(name, path, most=None, without=()):
    """For the peers: each column's kind, the rows without their missing values, and the labels."""
    rows, listing = list(islice(read_rows(path), most)), path.with_name("categorical.json")
    codes = json.loads(listing.read_text()).get(name, ()) if listing.exists() else ()
    labels, kinds = [row.pop("label") for row in rows], {}
    for column in (column for column in rows[0] if column not in without):
        numeric = column not in codes and all(is_number(row[column] or 0) for row in rows)
        kinds[column] = "text" if column == "text" else "number" if numeric else "category"
    rows = [{c: float(row[c]) if kind == "number" else row[c] for c, kind in kinds.items() if row[c]} for row in rows]
    return {"kinds": kinds, "rows": rows, "labels": labels}


def is_number(text):
    try:
        float(text)
    except ValueError:
        return False
    return True


def as_arff(table):
    """Names and categories are numbered as they first appear, so that nothing needs quoting."""
    header, columns = ["@relation table"], []
    given = [(kind, [row.get(name) for row in table["rows"]]) for name, kind in table["kinds"].items()]
    for j, (kind, values) in enumerate([*given, ("category", table["labels"])]):
        if kind == "category":
            codes = {value: f"v{i}" for i, value in enumerate(filter(None, dict.fromkeys(values)))}
            kind, values = "{" + ",".join(codes.values() or ["none"]) + "}", map(codes.get, values)
        header.append(f"@attribute a{j} {'numeric' if kind == 'number' else kind}")
        columns.append(["?" if value is None else str(value) for value in values])
    return "\n".join([*header, "@data", *map(",".join, zip(*columns, strict=True)), ""])
