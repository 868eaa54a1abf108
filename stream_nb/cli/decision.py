"""Prints the decision in force."""

from stream_nb.cli.output import plain, print_table
from stream_nb.model.decision import DecisionInForce


def print_decision(decision: DecisionInForce) -> None:
    rows = [(label, f"{threshold:.6g}") for label, threshold in decision.thresholds.items()]
    if decision.min_confidence is not None:
        rows.append(("(any other)" if rows else "(any)", f"{decision.min_confidence:.6g}"))
    if rows:
        print_table("The decision in force", ["label", "given from a posterior of"], rows)
    for setting in decision.unmet:
        print(f"NOTE: {plain(setting)} waits for more graded events.")
