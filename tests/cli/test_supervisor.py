"""The supervisor with small jobs, and `stream-nb run` with the real ones."""

import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from threading import Event

import pytest

from stream_nb.cli import supervisor
from stream_nb.devtools.broker import free_port
from stream_nb.errors import Refusal
from tests.support.commands import cli, stop_cleanly
from tests.support.data import blobs
from tests.support.jobs import deaf, steady, troubled
from tests.support.peer import wait_until
from tests.support.probes import get, metric


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(supervisor, "FIRST_PAUSE_S", 0.01)


@contextmanager
def supervising(**jobs):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(supervisor.supervise, jobs, stop := Event())
        try:
            yield
        finally:
            stop.set()
            running.result()


def pids(folder, state):
    return {int(path.name.split("-")[1]) for path in folder.glob(f"{state}-*")}


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def free_ports(count):
    """The first of that many in a row."""
    while True:
        first = free_port()
        try:
            with ExitStack() as stack:
                for port in range(first, first + count):
                    stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first
        except OSError, OverflowError:
            pass


def test_a_dead_job_is_restarted_ever_more_slowly_even_through_an_outage(tmp_path, caplog):
    with supervising(job=partial(troubled, tmp_path, ["crash", "outage", "crash"])):
        [pid] = wait_until(lambda: pids(tmp_path, "started"))
    assert [message for message in caplog.messages if "ended" in message] == [
        "job ended (exit code 3); restarting it in 0.01 s",
        "job ended (outage in life 1); restarting it in 0.02 s",
        "job ended (exit code 3); restarting it in 0.04 s",
    ]
    assert pids(tmp_path, "stopped") == {pid} and is_gone(pid)


@pytest.mark.parametrize("troubles", [["refusal"], ["outage"], ["crash", "refusal"]])
def test_a_refusal_stops_everything(tmp_path, troubles):
    jobs = {"steady": partial(steady, tmp_path), "troubled": partial(troubled, tmp_path, troubles)}
    with pytest.raises(Refusal, match=f"^{troubles[-1]} in life {len(troubles) - 1}$"):
        supervisor.supervise(jobs, Event())
    [pid] = pids(tmp_path, "stopped")
    assert is_gone(pid)


def test_a_job_that_will_not_stop_is_killed(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "GRACE_S", 0.1)
    with supervising(job=partial(deaf, tmp_path)):
        [pid] = wait_until(lambda: pids(tmp_path, "started"))
    assert is_gone(pid) and "is killed" in caplog.text


def test_jobs_stop_when_their_supervisor_is_killed(tmp_path, processes):
    script = f"""
import functools, pathlib, threading
from stream_nb.cli.supervisor import supervise
from tests.support.jobs import steady
supervise(dict.fromkeys("ab", functools.partial(steady, pathlib.Path({str(tmp_path)!r}))), threading.Event())
"""
    parent = processes.python("-c", script, env={"PYTHONPATH": str(Path(__file__).parents[2])})
    wait_until(lambda: len(pids(tmp_path, "started")) == 2)
    parent.kill()
    wait_until(lambda: pids(tmp_path, "stopped") == pids(tmp_path, "started"))


def test_run_serves_learns_scores_and_outlasts_a_kill(flags, name, peer, processes):
    port = free_ports(3)
    learner, scorer = port + 1, port + 2
    run = processes.start("run", *flags, "--port", port, "--metrics-port", learner, "--instance-id", "here")

    def started(child):
        return list(map(int, re.findall(rf"started {child} as process (\d+)", run.log())))

    def wait_for(condition):
        wait_until(lambda: run.poll() is not None or condition(), 180)
        assert run.poll() is None, run.log()

    wait_for(lambda: started("scorer-1"))
    os.kill(started("scorer-1")[0], signal.SIGKILL)
    wait_for(lambda: get(learner, "/readyz")[0] == 200)
    peer.send(f"{name}.labelled", blobs(30))
    peer.send(f"{name}.unlabelled", blobs(5))
    wait_for(lambda: metric(scorer, "records_total") == 5 and get(port, "/readyz")[0] == 200)
    [group] = peer.admin.describe_consumer_groups([f"{name}.scorers"]).values()
    assert [member.group_instance_id for member in group.result().members] == ["here-scorer-1"]
    stop_cleanly(run)
    assert len(peer.read(f"{name}.predictions")) == 5
    assert len(started(r"\S+")) == 4 and all(map(is_gone, started(r"\S+")))
    assert "learner-1: reading" in run.log() and "Traceback" not in run.log()


@pytest.mark.parametrize(("first", "cause"), [(7999, "port 8000 is among"), (65535, "scorer-1 would have")])
def test_run_refuses_metrics_ports_that_cannot_work(flags, first, cause):
    assert cause in cli("run", *flags, "--metrics-port", first).failure
