"""Each guide's commands and files, in their order, on a real broker."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from stream_nb.devtools.demo import examples
from stream_nb.init import sample
from tests.support.commands import cli

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture
def follow(bootstrap, tmp_path, monkeypatch):
    """Gives each command's output. `run` never ends, and has tests of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAM_NB_BOOTSTRAP_SERVERS", bootstrap)

    def follow(page):
        outputs = {}
        for language, block in re.findall(r"^```(sh|toml)\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S):
            if language == "toml":
                with Path(block.partition("\n")[0].split()[-1]).open("a") as file:
                    file.write(f"\n{block}")
                continue
            for program, *arguments in (shlex.split(line.partition("|")[0]) for line in block.splitlines()):
                if program == "cp":
                    shutil.copy(*arguments)
                elif arguments[0] != "run":
                    result = cli(*arguments)
                    assert result.code == 0, (arguments, result.err)
                    outputs[arguments[0]] = result.out
        return outputs

    return follow


def test_the_fraud_guide(follow, monkeypatch):
    monkeypatch.setattr(sample, "MOST_RECORDS", 2000)  # no later step uses what `init` suggests
    predictions = [*map(json.loads, follow("fraud.md")["tail"].splitlines())]
    alerts = [each for each in predictions if each["label"] == "fraud"]
    assert len(alerts) / len(predictions) == pytest.approx(0.01, rel=0.35)
    assert alerts[0]["kept"].keys() == {"customer", "amount"}
    status = cli("status", "--config", "fraud.toml", "--json").json
    assert status["quality"]["overall"]["events"] > 0.4 * len(predictions)
    assert status["quality"]["overall"]["average_precision"] > 0.5
    assert not status["dead_letters"]


def test_the_ticket_guide(follow, monkeypatch):
    outputs = follow("tickets.md")
    predictions = [*map(json.loads, outputs["tail"].splitlines())]
    monkeypatch.setattr(examples, "CLOSED_TICKETS", examples.CLOSED_TICKETS + examples.NEW_TICKETS)
    truths = {key: record["resolution"]["queue"] for key, record in examples.tickets(0).topics["example.closed"]}
    routed = [each["label"] == truths[each["id"]] for each in predictions if each["label"]]
    assert len(predictions) == examples.NEW_TICKETS > len(routed) > 600
    assert sum(routed) / len(routed) > 0.93
    assert {len(each["posteriors"]) for each in predictions} == {3}
    assert "v2" in outputs["model"]
