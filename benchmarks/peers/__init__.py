"""What a team would run in place of stream-nb. No peer validates events, keeps dead letters or saves its model.

Each is a program that takes ROLE BROKERS INPUT OUTPUT COUNT SAMPLE_FILE and prints its rate and its microseconds of CPU
for each event, start-up left out. Scoring is exactly once. Quix Streams needs an older confluent-kafka than ours, so
the Python ones have their own environment.
"""

import subprocess
import sys
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
TOOLS = HERE.parents[1] / ".tools"
NAMES = {"tuned": "hand-tuned Python", "jvm": "Java and MOA", "quix": "Quix Streams and river"}
LEARNERS = {"forest": "river's forest", "patches": "MOA's random patches", "wabbit": "Vowpal Wabbit"}


def command(peer):
    return [*_java(), "Moa"] if peer == "jvm" else [_python(), HERE / f"{peer}.py"]


def learner(peer):
    """A peer in accuracy. Unlike the others it takes TABLE_FILE DELAY, and prints its result as JSON."""
    return [*_java(), "Patches"] if peer == "patches" else [_python(), HERE / "learners.py", peer]


@cache
def _python():
    uv, python = TOOLS / "bin" / "uv", TOOLS / "peers" / "bin" / "python"
    # Vowpal Wabbit has no wheel for Python 3.15.
    subprocess.run([uv, "venv", "-q", "--allow-existing", "--no-project", "-p", "3.14", TOOLS / "peers"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", python, "-r", HERE / "requirements.txt"], check=True)
    return python


@cache
def _java():
    """Needs Maven and a JDK."""
    libraries = TOOLS / "moa"
    fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={libraries}"]
    subprocess.run(["mvn", "-q", "-B", "-f", HERE / "pom.xml", *fetch], check=True, stdout=sys.stderr)
    options = ["--release", "25", "-nowarn", "-cp", f"{libraries}/*", "-d", libraries]
    subprocess.run(["javac", *options, *HERE.glob("*.java")], check=True)
    return ["java", "-cp", f"{libraries}/*:{libraries}"]
