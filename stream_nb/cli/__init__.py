"""The command line. A command's module is named for it, and is imported only when that command is run."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from stream_nb.cli.arguments import parser
from stream_nb.cli.memory import collect_less_often
from stream_nb.errors import Refusal
lazy from stream_nb.cli.logs import start_logging
lazy from stream_nb.service import Service
lazy from stream_nb.settings import Settings

# These use the topics that their name took over in a promotion. `score`, `serve` and `status` find them as they run.
_ON_CURRENT_TOPICS = ("feed", "resend", "validate", "run", "run:tail", "run:member")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    collect_less_often()
    try:
        _run(vars(arguments))
    except Refusal as error:
        print(f"stream-nb: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _run(options: dict[str, object]) -> None:
    flags = {name: options.pop(name) for name in ("config", *Settings.model_fields) if name in options}
    settings = Settings.load(**flags)  # type: ignore[arg-type]
    start_logging(settings.log_format)
    if options["run"] in _ON_CURRENT_TOPICS and options.get("role") != "score":
        settings = Service(settings).current().settings
    if options["run"] == "model_names:promote":  # it prints a command that needs the same file
        options["config"] = flags.get("config")
    module, _, function = str(options.pop("run")).partition(":")
    getattr(import_module(f"stream_nb.cli.{module}"), function or "main")(settings, **options)
    sys.stdout.flush()
