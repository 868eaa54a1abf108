"""The commands `model promote`, `model list` and `model delete`."""

import shlex
from contextlib import closing
from dataclasses import asdict

from stream_nb.cli.output import print_json, print_table
from stream_nb.service import Service
from stream_nb.service.names import deletion, listing, promotion
from stream_nb.settings import Settings


def promote(settings: Settings, old: str, config: str | None = None, as_json: bool = False) -> None:
    name = settings.name
    with closing(Service(settings).connect()) as transport:
        done = promotion.promote(transport, settings, old)
    if as_json:
        print_json({"name": name, "from": old, "group": done.scorer_group, "topics": done.topics})
        return
    print(f"{name} now scores {done.topics['unlabelled']} into {done.topics['predictions']}, and {old} does not.")
    score = f"`stream-nb score --name {name}"
    score += f" --config {shlex.quote(config)}`" if config else "`, with its --config if it has one"
    print(f"Running scorers change over by themselves. If {name} has none, events wait: {score}.")
    print(f"To go back: `stream-nb model promote --name {old} --from {name}`.")


def show(settings: Settings, as_json: bool = False) -> None:
    with closing(Service(settings).connect()) as transport:
        found = [(each, listing.processes(transport, each)) for each in listing.names(transport)]
    if as_json:
        rows = [
            {"name": n.name, "model_version": n.version, "scores": n.scores, "replaced_by": n.replaced_by}
            | {"topics": n.topics, "processes": running}
            for n, running in found
        ]
        print_json({"names": rows})
        return
    print_table(
        f"Names at {settings.bootstrap_servers}",
        ["name", "version", "learns", "scores", "learners", "scorers", "joiners"],
        [(n.name, n.version, n.topics["labelled"], _scoring(n), *running.values()) for n, running in found],
    )


def delete(settings: Settings, yes: bool = False, as_json: bool = False) -> None:
    with closing(Service(settings).connect()) as transport:
        plan = deletion.plan(transport, settings)
        if yes:
            deletion.delete(transport, plan)
    if as_json:
        print_json({"deleted": yes} | asdict(plan))
        return
    rows = []
    for kind, gone, kept in (("topic", plan.topics, plan.kept_topics), ("group", plan.groups, plan.kept_groups)):
        rows += [(kind, each, "deleted" if yes else "would be deleted") for each in gone]
        rows += [(kind, each, f"kept for {', '.join(users)}") for each, users in kept.items()]
    print_table(f"Topics and groups of {settings.name}", ["", "name", ""], rows)
    if not yes:
        print("Nothing was deleted. To delete these for good, add --yes.")


def _scoring(name: listing.Name) -> str:
    if name.replaced_by:
        return f"no: replaced by {name.replaced_by}"
    return f"{name.topics['unlabelled']} into {name.topics['predictions']}" if name.scores else "no"
