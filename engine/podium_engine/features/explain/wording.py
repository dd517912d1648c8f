"""Formatting numbers, times and names for sentences."""

import re

from podium_engine.model.payload import iso_time
from podium_engine.model.wording import counted, duration_in_words

_YEAR_9000 = 221_845_392_000_000
_MOST_LISTED = 3
_MAX_QUOTED = 1000
_GAPS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def up_to(count: int, most: int, noun: str) -> str:
    """Format a count that was capped at `most`."""
    return ("at least " if count >= most else "") + counted(count, noun)


def are(count: int) -> str:
    return "is" if count == 1 else "are"


def ago(time: int, now: int) -> str:
    return f"{duration_in_words(now - time)} ago" if now - time >= 1000 else "just now"


def moment(time: int, now: int) -> str:
    """As in "at 2030-03-17 17:46:40 UTC (in 30 seconds)"."""
    if time >= _YEAR_9000:
        return "thousands of years from now"
    relative = f"in {duration_in_words(time - now + 999)}" if time > now else ago(time, now)
    return f"at {iso_time(time)[:19].replace('T', ' ')} UTC ({relative})"


def listed(items: list[str]) -> str:
    if len(items) > _MOST_LISTED:
        items = [*items[:_MOST_LISTED], f"{len(items) - _MOST_LISTED:,} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


def in_one_line(text: str | None) -> str:
    """Flatten untrusted text. On a line of its own, it could be mistaken for a command that Podium suggests."""
    line = _GAPS.sub(" ", text or "").strip()
    return line if len(line) <= _MAX_QUOTED else f"{line[:_MAX_QUOTED]}..."


def as_sentence(text: str) -> str:
    """Format untrusted text as a sentence."""
    text = text.strip()
    return text if text.endswith((".", "!", "?")) else f"{text}."


def about_refusal(error: str) -> str:
    advice = "Check that the destination is up, that it exists, and that Podium may send to it."
    return sentences(error and f"The last error was: {as_sentence(error)}", advice)


def about_circuit(opened_at: int, error: str, probe_at: int | None, now: int) -> str:
    """`probe_at` is 0 while a probe is under way, and None if nothing waits that could be one."""
    probe = f"The next probe is {moment(probe_at, now)}." if probe_at and probe_at > now else "A probe is due."
    return sentences(
        f"Its circuit has been open since {moment(opened_at, now).removeprefix('at ')}.",
        f"The last error was: {as_sentence(in_one_line(error))}",
        None if probe_at is None else probe if probe_at else "A probe is under way.",
    )


def about_pause(paused_at: int, actor: str | None, reason: str | None, now: int) -> str:
    """Return the end of a sentence whose subject is a paused queue or handler."""
    by_whom = f"by the key {actor!r}" if actor else "through the API"
    why = reason and f"The reason given was: {as_sentence(in_one_line(reason))}"
    return sentences(f"was paused {by_whom} {moment(paused_at, now)}.", why)
