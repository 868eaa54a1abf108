"""Time stream-nb beside its peers, on fresh random data. Each suite's module says how."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.chart import chart
from benchmarks.peers import LEARNERS

SUITES = ("race", "shapes", "options", "formats", "joining", "python", "growth", "files", "serving", "starting")
LONG_SUITES = ("sizing", "dashboard", "feed", "latency", "following", "recovery", "endurance", "drift", "accuracy")


def number(value):
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def row(figure):
    goal = "" if figure.goal is None else f"{'short of ' * figure.short}{figure.goal:g}"
    our_cpu, their_cpu = (f" ({number(us)} µs of CPU)" for us in figure.cpu_us) if figure.cpu_us else ("", "")
    ours, theirs = f"{number(figure.ours)} {figure.unit}{our_cpu}", number(figure.theirs) + their_cpu
    return f"| {figure.name} | {ours} | {figure.peer} | {theirs} | {number(figure.ratio)} | {goal} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"default: {' '.join(SUITES)}; also {' '.join(LONG_SUITES)}")
    parser.add_argument("-b", "--brokers", metavar="HOST:PORT", help="default: one that is started here")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median (default: 3)")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the cases whose names match")
    parser.add_argument("--data", metavar="PATH", help="a labelled file for the suite drift; a folder for accuracy")
    parser.add_argument("--peers", nargs="*", choices=LEARNERS, default=[*LEARNERS], help="for accuracy (default: all)")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the figures that have peers")
    given, figures = parser.parse_args(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        Bench(Path(folder), given.brokers, given.rounds, given.only, given.data, given.peers) as bench,
    ):
        for suite in given.suites or SUITES:
            print(f"\n| {suite} | stream-nb | Peer | Its figure | Ratio | Goal |\n|---|--:|---|--:|--:|--:|")
            for figure in import_module(f"benchmarks.{suite}").run(bench):
                print(row(figure), flush=True)
                figures.append(figure)
    if given.chart:
        given.chart.write_text(chart([figure for figure in figures if figure.theirs]))


if __name__ == "__main__":
    main()
