"""The command line: arguments in, exit code out. A command's libraries load only once it is chosen."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from stream_nb.cli.arguments import parser
from stream_nb.errors import Refusal


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    try:
        return _run(vars(arguments))
    except Refusal as error:
        print(f"stream-nb: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _run(options: dict[str, object]) -> int:
    from stream_nb.cli.logs import start_logging
    from stream_nb.settings import Settings

    flags = {name: options.pop(name) for name in ("config", *Settings.model_fields) if name in options}
    settings = Settings.load(**flags)  # type: ignore[arg-type]
    start_logging(settings.log_format)
    module, function = str(options.pop("run")).split(":")
    code: int | None = getattr(import_module(f"stream_nb.cli.{module}"), function)(settings, **options)
    sys.stdout.flush()
    return code or 0
