"""Every command and flag. A flag named after a setting sets it; the others become the command's arguments."""

import math
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

lazy from stream_nb.model.settings import duration_ms  # so that --help starts at once


class _Parser(ArgumentParser):
    """Reports an error in one line. Subcommands use this class too."""

    def __init__(self, **options: Any) -> None:
        # With abbreviations, `score --model x` would mean --model-topic, and create that topic.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def parser() -> ArgumentParser:
    root = _Parser(prog="stream-nb", description="Naive Bayes as a streaming service on Kafka.")
    commands = root.add_subparsers(metavar="COMMAND", required=True)

    demo = _command(commands, "demo", "demo", "run the whole job on real data: in this process, or on Kafka with -b")
    ending = demo.add_mutually_exclusive_group()
    ending.add_argument("--serve", action="store_true", help="show a drifting stream on the dashboard, until stopped")
    ending.add_argument("--json", action="store_true", dest="as_json", help="print one JSON object")
    demo.add_argument("--port", type=_port, default=8000, help="the dashboard's port (default: 8000)")

    example = _command(commands, "example", "example", "put a guide's generated records on topics named example.*")
    example.add_argument("job", choices=["fraud", "tickets"], help="fraud also writes example-history.csv")

    broker = _command(commands, "broker", "run:broker", "run a one-node Apache Kafka on loopback", kafka=False)
    broker.add_argument("--port", type=_port, default=9092, help="default: 9092")
    broker.add_argument("--data-dir", type=Path, default=Path("kafka-data"), metavar="DIR", help="default: kafka-data")
    broker.add_argument("--maven-mirror", metavar="URL", help="where to fetch Kafka's jars, in place of Maven Central")

    _init_command(commands)

    learn = _command(commands, "learn", "run:member", "learn from labelled events")
    score = _command(commands, "score", "run:member", "publish posteriors for unlabelled events")
    join = _command(commands, "join", "run:member", "pair late labels with their events, and write labelled events")
    for role, member in {"learn": learn, "score": score, "join": join}.items():
        member.set_defaults(role=role)
        member.add_argument("--drain", action="store_true", help="process and save what the input holds now, then exit")
        member.add_argument("--instance-id", metavar="ID", help="a stable name for this process, for quick restarts")
        _metrics(member, "serve /metrics, /healthz and /readyz")

    score.add_argument("--explain", action="store_true", help="add each feature's evidence to the predictions")

    _start(learn, scores=False)
    _start(score)
    _joining(join)
    join.add_argument("--start", metavar="WHERE", help="now, or a time: only to follow a joiner that was deleted")
    _run_command(commands)

    feed = _command(commands, "feed", "feed", "send a file's rows as events")
    _file(feed)
    feed.add_argument("--unlabelled", action="store_true", help="send them to be scored, without their labels")
    feed.add_argument("--rate", type=_positive, metavar="N", help="at most N events a second")
    _json(feed)

    tail = _command(commands, "tail", "run:tail", "print committed predictions as JSON lines")
    tail.add_argument("--from-beginning", action="store_true", help="start at the oldest record, not at the end")
    tail.add_argument("--drain", action="store_true", help="print what the topic holds now, and exit")
    tail.add_argument("--dead-letters", action="store_true", help="print dead letters instead")

    resend = _command(commands, "resend", "resend", "send each dead letter's original record again, once")
    resend.add_argument("--cause", action="append", dest="causes", metavar="CAUSE", help="only this cause; repeatable")
    resend.add_argument("--topic", help="only the records of this input topic")
    _json(resend)

    _listening(_command(commands, "serve", "run:serve", "serve the HTTP API and the dashboard"))
    _model_commands(commands)
    _json(_command(commands, "status", "status", "show lag, rates, model age and dead letters"))
    _json(_command(commands, "validate", "validate", "compare the model with river's and with a batch refit"))
    _offline_commands(commands)
    return root


def _init_command(commands: Any) -> None:
    init = _command(commands, "init", "init", "sample a file or --labelled-topic, and write a config file for it")
    _file(init, nargs="?")
    init.add_argument("-o", "--output", type=Path, dest="path", metavar="CONFIG", help="default: stream-nb.toml")
    init.add_argument("--force", action="store_true", help="replace the config file if it exists")
    init.add_argument("--schema-registry-url", metavar="URL", help="for Avro, Protobuf or JSON Schema records")


def _run_command(commands: Any) -> None:
    run = _command(commands, "run", "run", "run learners, scorers and the server as supervised processes")
    _listening(run)
    run.add_argument("--learners", type=_at_least(0), default=1, metavar="N", help="default: 1")
    run.add_argument("--scorers", type=_at_least(0), default=1, metavar="N", help="default: 1")
    run.add_argument("--instance-id", metavar="ID", help="gives the processes stable names: ID-learner-1 and so on")
    run.add_argument("--explain", action="store_true", help="add each feature's evidence to the predictions")
    _metrics(run, "the first learner's /metrics, /healthz and /readyz; each further process takes the next port")
    run.add_argument("--join", action="store_true", dest="with_joiner", help="also pair late labels with their events")
    _joining(run)
    _start(run)


def _start(command: ArgumentParser, scores: bool = True) -> None:
    meaning = "beginning (the default), now, or a time such as 2027-01-31T09:30Z; applies only to the first run"
    command.add_argument("--start", metavar="WHERE", help=meaning)
    if scores:
        meaning = "apply --start even though predictions exist, if Kafka has expired the scorers' offsets"
        command.add_argument("--start-again", action="store_true", help=meaning)


def _joining(join: ArgumentParser) -> None:
    join.add_argument("--wait", metavar="DURATION", help="how far apart an event and its label may be (default: 60d)")
    join.add_argument("--default-label", metavar="LABEL", help="label for events that get none within the wait")
    join.add_argument("--trust-labels", action="store_true", help="give the default even if most labels are unusable")
    join.add_argument("--keep", choices=["first", "last"], help="which of an event's labels counts (default: first)")
    join.add_argument("--keep-ignored", action="store_true", help="also write the features that this model ignores")
    join.add_argument("--state-dir", metavar="DIR", help="keeps waiting events across restarts, to avoid a rebuild")


def _metrics(command: ArgumentParser, meaning: str) -> None:
    command.add_argument("--metrics-port", type=_port, metavar="PORT", help=meaning)
    command.add_argument("--metrics-host", metavar="HOST", help="the address for metrics (default: 127.0.0.1)")


def _model_commands(commands: Any) -> None:
    """A subcommand repeats the flags of `model`, so that they work on either side of its name."""
    model = _command(commands, "model", "model", "show the current model; export it; roll it back")
    actions = model.add_subparsers(metavar="[COMMAND]", prog=model.prog)
    export = _command(actions, "export", "model:export", "write the current model to a file")
    _output(export)
    _json(_command(actions, "history", "model_pin:history", "list the checkpoints that can be pinned"))
    pin = _command(actions, "pin", "model_pin:pin", "move every scorer to a checkpoint, while learning goes on")
    pin.add_argument("checkpoint", type=_at_least(0), metavar="CHECKPOINT", help="from `model history`")
    _json(pin)
    _json(_command(actions, "unpin", "model_pin:pin", "return every scorer to the live model"))
    start = _command(actions, "import", "model_settings:import_file", "start a new name from a model file")
    start.add_argument("model_file", type=Path, metavar="FILE", help="as written by fit or model export")
    _json(start)
    _json(_command(actions, "set", "model_settings:store", "make every process score with the config's [model]"))
    _json(_command(actions, "unset", "model_settings:clear", "let each process score with its own settings again"))
    _name_commands(actions)
    for command in (model, export):
        _model_file(command, "a model file, in place of the model on Kafka")
        _json(command)


def _name_commands(actions: Any) -> None:
    promote = _command(actions, "promote", "model_names:promote", "make --name score in place of another name")
    promote.add_argument("--from", dest="old", required=True, metavar="OLD", help="the name that scores now")
    show = _command(actions, "list", "model_names:show", "list the names on the cluster")
    delete = _command(actions, "delete", "model_names:delete", "delete the groups and topics that only --name uses")
    delete.add_argument("--yes", action="store_true", help="delete them; without this, only say what would go")
    for command in (promote, show, delete):
        _json(command)


def _offline_commands(commands: Any) -> None:
    evaluate = _command(commands, "evaluate", "evaluate", "measure the model on a labelled file", kafka=False)
    _file(evaluate)
    method = evaluate.add_mutually_exclusive_group()
    _label_delay(method)
    method.add_argument("--folds", type=_at_least(2), metavar="K", help="cross-validate, in place of test-then-train")
    evaluate.add_argument("--seed", type=_at_least(0), metavar="N", help="for shuffling into folds (default: 0)")
    evaluate.add_argument("--positive", metavar="LABEL", help="which of two classes to rank (default: the rarer)")
    evaluate.add_argument("--report", type=Path, metavar="FILE.html", help="also write the charts, as one file")
    evaluate.add_argument("--predictions", type=Path, metavar="FILE.jsonl", help="also write each event's prediction")
    _json(evaluate)

    fit = _command(commands, "fit", "fit", "learn a file, and write the model to another", kafka=False)
    _file(fit)
    _output(fit)
    _label_delay(fit)
    _json(fit)

    predict = _command(commands, "predict", "predict", "print a file's predictions as JSON lines", kafka=False)
    _file(predict)
    _model_file(predict, "as written by fit or model export", required=True)
    predict.add_argument("--explain", action="store_true", help="add the prior and each feature's evidence")
    predict.add_argument("--csv", action="store_true", dest="as_csv", help="print CSV for a spreadsheet instead")


def _command(commands: Any, name: str, run: str, job: str, kafka: bool = True) -> ArgumentParser:
    """`run` is "module:function" in this folder, or "module" for its `main`."""
    description = f"{job[0].upper()}{job[1:]}."
    command: ArgumentParser = commands.add_parser(name, help=job, description=description, argument_default=SUPPRESS)
    command.set_defaults(run=run)
    group = command.add_argument_group("settings", "Flags override STREAM_NB_* variables, which override the file.")
    group.add_argument("--config", metavar="FILE.toml")
    group.add_argument("--log-format", choices=["text", "json"])
    if kafka:
        group.add_argument("-b", "--bootstrap-servers", metavar="HOST:PORT", help="default: localhost:9092")
        group.add_argument("--name", help="the model's name, which its topics start with (default: stream-nb)")
        for kind in ("labelled", "unlabelled", "predictions", "dead-letters", "model", "labels", "join"):
            group.add_argument(f"--{kind}-topic", metavar="TOPIC", help=f"default: NAME.{kind}")
        group.add_argument("--partitions", metavar="N", help="for topics that have to be created (default: 4)")
        _security(command)
    return command


def _security(command: ArgumentParser) -> None:
    group = command.add_argument_group(
        "security", "Passwords come from a file, STREAM_NB_SASL_PASSWORD or STREAM_NB_SSL_PASSWORD."
    )
    group.add_argument("--security-protocol", metavar="NAME", help="PLAINTEXT, SSL, SASL_SSL or SASL_PLAINTEXT")
    group.add_argument("--ssl-cafile", metavar="PEM", help="the authorities to trust (default: the system's)")
    group.add_argument("--ssl-certfile", metavar="PEM", help="this client's certificate, for mutual TLS")
    group.add_argument("--ssl-keyfile", metavar="PEM", help="its key, if that is in another file")
    group.add_argument("--ssl-password-file", metavar="FILE", help="holds the key's password")
    group.add_argument("--ssl-check-hostname", choices=["true", "false"], help="default: true")
    group.add_argument("--sasl-mechanism", metavar="NAME", help="PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
    group.add_argument("--sasl-username", metavar="USER")
    group.add_argument("--sasl-password-file", metavar="FILE")
    group.add_argument("--sasl-oauth-token-provider", metavar="MODULE:FUNCTION", help="returns a token")
    group.add_argument("--sasl-oauth-token-file", metavar="FILE", help="read again for each login")
    for secret in ("--ssl-password", "--sasl-password"):  # refused with a reason, and without echoing the password
        group.add_argument(secret, type=_no_secret, help=SUPPRESS)


def _listening(command: ArgumentParser) -> None:
    command.add_argument("--port", type=_port, default=8000, help="default: 8000")
    command.add_argument("--host", default="127.0.0.1", help="needs a token unless loopback (default: 127.0.0.1)")
    command.add_argument("--token-file", metavar="FILE", help="holds the callers' token; or set STREAM_NB_TOKEN")
    command.add_argument("--token", type=_no_secret, help=SUPPRESS)


def _no_secret(_: str) -> NoReturn:
    raise ArgumentTypeError("other users can see a command line, so give a password in a file or the environment")


def _file(command: ArgumentParser, **options: Any) -> None:
    command.add_argument(
        "file", metavar="FILE", help="CSV, TSV, JSON Lines, Parquet, xlsx or ARFF; - is standard input", **options
    )
    command.add_argument("--label", metavar="COLUMN", help="default: label, or else an ARFF file's last attribute")
    command.add_argument("--id", metavar="COLUMN", help="default: id, if there is one")
    command.add_argument("--weight", metavar="COLUMN")
    command.add_argument("--timestamp", metavar="COLUMN")
    command.add_argument("--sheet", metavar="NAME", help="the workbook's sheet (default: the one with the label)")
    command.add_argument("--encoding", help="such as cp1252 or cp949 (default: utf-8)")
    command.add_argument("--delimiter", metavar="CHARACTER", help="the character between cells (default: detected)")
    command.add_argument("--decimal", choices=[".", ","], metavar="MARK", help=". or , (default: detected)")


def _model_file(command: ArgumentParser, meaning: str, required: bool = False) -> None:
    command.add_argument("--model", type=Path, dest="model_file", metavar="MODEL", required=required, help=meaning)


def _output(command: ArgumentParser) -> None:
    command.add_argument(
        "-o", "--output", type=Path, dest="path", required=True, metavar="MODEL", help="the file to write"
    )


def _json(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", dest="as_json", help="print one JSON object")


def _positive(text: str) -> float:
    try:
        if 0 < (number := float(text)) < math.inf:
            return number
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number above 0")


def _label_delay(command: Any) -> None:
    def delay(text: str) -> int | str:
        if not text.isdecimal() and duration_ms(text) is None:
            raise ArgumentTypeError(f"{text!r} is neither a number of events nor a duration such as 7d")
        return int(text) if text.isdecimal() else text

    help = "how late labels come: a number of events, or a duration such as 7d by the --timestamp column"
    command.add_argument("--label-delay", type=delay, metavar="DELAY", help=help)


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not (text.isdecimal() and int(text) >= least):
            raise ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return whole_number


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 65536):
        raise ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)
