"""Whether a process that was started as a scorer is to score, or to stand by because another name does."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing

from stream_nb.data.records import Records
from stream_nb.errors import Refusal
from stream_nb.service import topics
from stream_nb.service.follower import Follower
from stream_nb.service.names.notes import Notes, Promotion, with_promotion
from stream_nb.service.names.promotion import scored_by_another
from stream_nb.service.role import Role, RoleContext
from stream_nb.service.scorer.role import Scorer, UnsavedOutput
from stream_nb.transport import Member, Offsets

log = logging.getLogger(__name__)


class Reassigned(Exception):
    """A promotion has changed this name's part. The scorer starts over, with the settings that follow from it."""

    def __init__(self, promotion: Promotion | None) -> None:
        self.promotion = promotion


def scorer_or_standby(context: RoleContext, unsaved: dict[int, UnsavedOutput], drain: bool) -> Role:
    transport, settings = context.transport, context.settings
    topic_ids = topics.check_topics(transport, settings.unlabelled_topic, settings.model_topic)
    with ExitStack() as opened:
        follower = opened.enter_context(closing(Follower(transport, settings)))
        notes = Notes.followed(follower)
        if dict(with_promotion(settings, notes.promotion)) != dict(settings):
            raise Reassigned(notes.promotion)

        def check() -> None:
            topics.check_unchanged(transport, topic_ids)
            if (promotion := Notes.followed(follower).promotion) != notes.promotion:
                raise Reassigned(promotion)

        if other := scored_by_another(transport, settings, notes):
            reason = (
                f"{other} scores {settings.unlabelled_topic} into {settings.predictions_topic}, so {settings.name} "
                f"does not: to change that, run `stream-nb model promote --name {settings.name} --from {other}`"
            )
            if drain:
                raise Refusal(reason)
            log.warning("standing by: %s", reason)
            role: Role = Standby(context, follower, check, f"standing by while {other} scores")
        else:
            resent_for = [each.encode() for each in notes.promotion.addresses] if notes.promotion else []
            role = Scorer(context, follower, check, unsaved, resent_for)
        opened.pop_all()
        return role


class Standby(Role):
    """Is never ready, so it joins no group. It does not exit, which would stop the other processes of `run` too."""

    def __init__(self, context: RoleContext, follower: Follower, check: Callable[[], None], reason: str) -> None:
        super().__init__(context, context.settings.unlabelled_topic, context.settings.scorer_group)
        self._follower, self._check, self.waiting_for = follower, check, reason

    def ready(self) -> bool:
        return False

    def assign(self, partitions: list[int], committed: Offsets) -> Offsets:
        return {}

    def process(self, records: Records, prepared: None) -> None:
        pass

    def save_in_s(self, behind: bool) -> None:
        return None

    def save(self, member: Member) -> None:
        pass

    def check(self) -> None:
        _ = self._follower.published  # raises if the follower has failed
        self._check()

    def close(self) -> None:
        self._follower.close()
