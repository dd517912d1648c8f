"""The `duration` and `until` inputs of a WAIT."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from podium_engine.plan.cron_fields import BadCron
from podium_engine.plan.cron_zones import zone_named

_DURATION = re.compile(
    r"(?:(\d{1,12})\s*(?:days?|d))?\s*(?:(\d{1,12})\s*(?:hours?|hrs?|h))?\s*"
    r"(?:(\d{1,12})\s*(?:minutes?|mins?|m))?\s*(?:(\d{1,12})\s*(?:seconds?|secs?|s))?",
    re.IGNORECASE,
)
_UNIT_SECONDS = (86_400, 3_600, 60, 1)
_UNTIL = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)(?: (\d\d?):(\d\d?)(?: (\S+))?)?")
_OFFSET = re.compile(r"(?:GMT|UTC)?([+-])(\d\d?):?(\d\d)?")
_ZONE_HOURS = {
    "UTC": 0,
    "GMT": 0,
    "Z": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AKST": -9,
    "AKDT": -8,
    "HST": -10,
    "MSK": 3,
    "IST": 5.5,
    "SGT": 8,
    "HKT": 8,
    "JST": 9,
    "KST": 9,
    "AWST": 8,
    "ACST": 9.5,
    "ACDT": 10.5,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "BRT": -3,
}


def duration_seconds(text: str) -> int:
    found = _DURATION.fullmatch(" ".join(text.split()))
    if not found:
        raise ValueError(f"{text[:100]!r} is not a duration. Write whole numbers with units, such as '1d 2h 30m 5s'.")
    return sum(int(count or 0) * unit for count, unit in zip(found.groups(), _UNIT_SECONDS, strict=True))


def until_ms(text: str) -> int:
    """A time with no zone is in the server's, as in Conductor."""
    try:
        if found := _UNTIL.fullmatch(text.strip()):
            year, month, day, hour, minute = (int(part or 0) for part in found.groups()[:5])
            moment = datetime(year, month, day, hour, minute, tzinfo=_zone(found[6]) if found[6] else None)
        else:
            moment = datetime.fromisoformat(text.strip())
        return round(moment.timestamp() * 1000)
    except (ValueError, OverflowError, OSError, BadCron):
        raise ValueError(
            f"{text[:100]!r} is not a time. Write '2031-01-31 17:00 UTC', '2031-01-31' or '2031-01-31T17:00:00Z'."
        ) from None


def _zone(name: str) -> tzinfo:
    if name.upper() in _ZONE_HOURS:
        return timezone(timedelta(hours=_ZONE_HOURS[name.upper()]))
    if offset := _OFFSET.fullmatch(name):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-span if offset[1] == "-" else span) if span else UTC
    return zone_named(name)
