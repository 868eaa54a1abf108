"""Running the command line: in this process where that is enough, and as a real process where it is not."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass

from stream_nb.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def failure(self):
        """The one line that a failure ends with."""
        assert self.code != 0
        assert "Traceback" not in self.err
        return self.err.splitlines()[-1]


def cli(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = main([str(argument) for argument in arguments])
    except SystemExit as stopped:
        code = stopped.code
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return Result(code, out.buffer.getvalue().decode(), err.getvalue())


class Processes(contextlib.ExitStack):
    """Starts Python processes with their output in files, and kills those still running at the end."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.started = folder, 0

    def python(self, *arguments, env=None):
        self.started += 1
        log = self.folder / f"process-{self.started}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)], stdout=output, stderr=output, env=os.environ | (env or {})
            )
        process.log = log.read_text
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def start(self, *arguments, env=None):
        return self.python("-m", "stream_nb", *arguments, env=env)


def stop_cleanly(*processes):
    for process in processes:
        process.terminate()
    for process in processes:
        assert process.wait(60) == 0, process.log()
