"""Promotion: the new name's scorers join the old name's consumer group, and the old name's leave it.

No offset is copied. Every scorer commits predictions and offsets in one transaction under its membership of that one
group, so Kafka fences a stale one as in any rebalance. The notes decide only whose model scores, never how often.
"""

from msgspec.structs import replace

from stream_nb.errors import Refusal
from stream_nb.service.names.listing import Name, describe, described_or_bare, names
from stream_nb.service.names.notes import PROMOTION, Notes, Promotion, given_topics, write_note
from stream_nb.service.scoring import inherit_scoring
from stream_nb.service.topics import model_address
from stream_nb.settings import Settings
from stream_nb.transport import Transport

_SCORED = ("unlabelled", "predictions")


def promote(transport: Transport, settings: Settings, old_name: str) -> Promotion:
    if old_name == settings.name:
        raise Refusal("--from is the same as --name: give the name that scores now as --from, the new one as --name")
    new = describe(transport, settings.name, settings.model_topic)
    if not new.has_learned:
        raise Refusal(f"{new.name} has learned nothing yet, so nothing would be scored: run `stream-nb learn` for it")
    if f"{old_name}.model" not in transport.topics():
        if not (own := new.notes.promotion) or old_name not in (own.scorer, own.scorer_group.removesuffix(".scorers")):
            raise Refusal(
                f"there is no topic {old_name}.model: choose --from among the names of `stream-nb model list`"
            )
        _check_successor(transport, new.name, own.scorer_group)
        write_note(transport, settings.model_topic, PROMOTION, own := replace(own, scorer=new.name))
        return own
    old = describe(transport, old_name)
    if old.replaced_by not in (None, new.name):
        _check_successor(transport, new.name, old.groups["scorers"])
    if new.notes.promotion and new.scores and new.groups["scorers"] != old.groups["scorers"]:
        raise Refusal(f"{new.name} already scores {new.topics['unlabelled']}: learn another name to replace {old_name}")
    earlier = old.notes.promotion.addresses if old.notes.promotion else []
    addresses = {*earlier, *(model_address(transport, t).decode() for t in (f"{old_name}.model", settings.model_topic))}
    scored = _scored_topics(transport, old, settings)
    _check_not_ahead(transport, new, old, settings, scored)
    # A joiner fills one labelled topic, so it is handed over only to a name that learns that topic.
    joining = old if old.topics["labelled"] == new.topics["labelled"] else new

    def note(name: Name, joining: Name) -> Promotion:
        topics = {"labelled": name.topics["labelled"]} | {kind: joining.topics[kind] for kind in ("labels", "join")}
        return Promotion(new.name, old.groups["scorers"], joining.groups["joiners"], topics | scored, sorted(addresses))

    inherit_scoring(transport, settings, old_name)  # before the new name scores anything
    # The new name first: if this command is killed between the two, both names share the work, and none of it waits.
    write_note(transport, settings.model_topic, PROMOTION, promotion := note(new, joining))
    write_note(transport, f"{old_name}.model", PROMOTION, note(old, old))
    return promotion


def scored_by_another(transport: Transport, settings: Settings, notes: Notes) -> str | None:
    """The name that scores in this one's place, if any."""
    if notes.promotion:
        return None if notes.promotion.scorer == settings.name else notes.promotion.scorer
    if transport.group_offsets(settings.scorer_group, settings.unlabelled_topic):
        # Offsets that this name did not leave: it may have been replaced, deleted and then started again.
        others = [] if "scorers" in notes.topics else names(transport)
        rivals = [other for other in others if other.scores and other.groups["scorers"] == settings.scorer_group]
    elif "predictions" in given_topics(settings):
        owner = described_or_bare(transport, settings.predictions_topic.removesuffix(".predictions"))
        others = [owner] if owner.has_learned and not owner.replaced_by else [n for n in names(transport) if n.scores]
        ours = [settings.unlabelled_topic, settings.predictions_topic]
        rivals = [other for other in others if [other.topics[kind] for kind in _SCORED] == ours]
    else:
        return None
    return next((rival.name for rival in rivals if rival.name != settings.name), None)


def _check_successor(transport: Transport, new_name: str, group: str) -> None:
    for other in names(transport):
        if other.name != new_name and other.scores and other.groups["scorers"] == group:
            raise Refusal(f"{other.name} scores {other.topics['unlabelled']} now: use --from {other.name}")


def _check_not_ahead(transport: Transport, new: Name, old: Name, settings: Settings, scored: dict[str, str]) -> None:
    """A name that was given the old one's offsets by hand has scored on from them, and must not be set back."""
    if scored["predictions"] not in (settings.predictions_topic, new.topics["predictions"]):
        return
    # The new name's are read first, so that a group that both are in is never ahead of itself.
    ours, theirs = (transport.group_offsets(each.groups["scorers"], scored["unlabelled"]) for each in (new, old))
    if any(offset > theirs.get(partition, 0) for partition, offset in ours.items()):
        raise Refusal(f"{new.name} has already scored further than {old.name}, in its own group: it needs no promotion")


def _scored_topics(transport: Transport, old: Name, settings: Settings) -> dict[str, str]:
    """Flags count only if the old name's scorers have left no note, and must then agree with its group's offsets."""
    noted = old.notes.promotion or "scorers" in old.notes.topics
    known = old.topics | ({} if noted else given_topics(settings))
    unlabelled, predictions = (known[kind] for kind in _SCORED)
    read, group = old.read.get("scorers"), old.groups["scorers"]
    if read and unlabelled not in read:
        raise Refusal(f"the scorers of {old.name} read {read[0]}, not {unlabelled}: give that as --unlabelled-topic")
    if not noted and "predictions" not in given_topics(settings):
        is_empty = predictions not in transport.topics() or not any(
            s.end for s in transport.spans(predictions).values()
        )
        if is_empty and any(transport.group_offsets(group, unlabelled).values()):
            raise Refusal(f"{predictions} has no predictions: give the topic of {old.name} as --predictions-topic")
    return {"unlabelled": unlabelled, "predictions": predictions}
