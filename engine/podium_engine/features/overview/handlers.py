"""Event handlers that fail, or that are inactive while messages wait, as items that need attention."""

from collections.abc import Iterator

from podium_engine.features.explain.wording import are, as_sentence, in_one_line
from podium_engine.features.messaging.health.model import HandlerHealth
from podium_engine.features.overview.model import Concern
from podium_engine.model.wording import counted, duration_in_words


def concerns(handlers: list[HandlerHealth]) -> Iterator[Concern]:
    for each in handlers:
        if each.active and each.last_failure:
            why = as_sentence(in_one_line(each.last_failure.detail))
            message = f"The handler {each.name!r} is failing. {why}"
            yield Concern(kind="HANDLER_FAILING", severity="problem", message=message, count=1, handler=each.name)
        # The messages that a pause holds have an item of their own.
        if not each.active and (count := each.waiting_messages) > each.held_messages:
            age_ms = each.oldest_waiting_age_ms
            oldest = f", the oldest for {duration_in_words(age_ms)}" if age_ms >= 1000 else ""
            waiting = f"{'More than ' if each.has_more_waiting else ''}{counted(count, 'message')} {are(count)} waiting"
            message = f"{waiting} for the inactive handler {each.name!r}{oldest}."
            yield Concern(kind="HANDLER_INACTIVE", severity="action", message=message, count=count, handler=each.name)
