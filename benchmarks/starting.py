"""How soon a command answers: the first time, when kernels are compiled, and later. A copy of the package is run."""

import shutil
import statistics
from pathlib import Path

import stream_nb
from benchmarks.bench import COMMAND, Figure
from benchmarks.files import write
from benchmarks.streams import Stream

PROGRAM = """
from stream_nb import NaiveBayes
model = NaiveBayes()
model.learn_many([{"x": 1.3, "c": "red"}, {"x": 1.5, "c": "red"}, {"x": 4.4, "c": "blue"}], ["a", "a", "b"])
print(model.predict_one({"x": 4.1, "c": "blue"}))
"""


def installed(bench, read_only):
    """The environment of a fresh install. With a file in place of each cache folder, not even root can write there."""
    folder = bench.folder / bench.new_name()
    package = shutil.copytree(Path(stream_nb.__file__).parent, folder / "stream_nb", ignore=lambda *_: ["__pycache__"])
    environment = {"PYTHONPATH": str(folder), "PYTHONSAFEPATH": "1", "XDG_CACHE_HOME": str(folder / "cache")}
    for each in package.rglob("__init__.py") if read_only else ():
        each.with_name("__pycache__").touch()
    # Bytecode, which pip would have written, goes elsewhere.
    environment |= {"PYTHONPYCACHEPREFIX": str(bench.folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    bench.timed(COMMAND[0], "-m", "compileall", "-q", package, env=environment)
    return environment


def run(bench):
    yield Figure("--help", statistics.median(bench.timed(*COMMAND, "--help").seconds for _ in range(5)), "s", goal=0.3)
    file, model, topic = write(bench.folder, 150, "csv"), bench.folder / "model", bench.fill(Stream(), 150)
    learner = installed(bench, False)  # its runs also leave the libraries' bytecode
    bench.timed(*COMMAND, "fit", file, "-o", model, env=learner)

    def score(environment):
        bench.timed(*COMMAND, "learn", "--drain", *(flags := bench.flags(topic)), env=learner)
        return bench.timed(*COMMAND, "score", "--drain", *flags, env=environment)

    ways = {
        "Python, numbers and categories": lambda environment: bench.timed(COMMAND[0], "-c", PROGRAM, env=environment),
        "predict": lambda environment: bench.timed(*COMMAND, "predict", file, "--model", model, env=environment),
        "score --drain": score,
    }
    for name, way in ways.items():
        for where, read_only in (("", False), (", read-only", True)):
            if bench.wants(name + where):
                environment = installed(bench, read_only)
                first, *later = (way(environment).seconds for _ in range(bench.rounds + 1))
                yield Figure(f"{name}{where}, first run", first, "s", goal=10)
                yield Figure(f"{name}{where}, later runs", statistics.median(later), "s", goal=2)
