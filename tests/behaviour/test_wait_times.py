"""The parsers of a WAIT's `duration` and `until`."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from podium_engine.plan.waits import duration_seconds, until_ms

DURATIONS = ["1d 2h 30m 5s", "3 days", "10mins", "999999999999 SECONDS"]
TIMES = ["2031-01-31 17:00 UTC", "2031-01-31", "0001-01-01 00:00 +14", "9999-12-31T23:59:59-23:59"]
TIMES += [
    f"2031-1-3 7:00 {zone}"
    for zone in ("Europe/Paris", "Europe", "GMT+05:30", "../zone.tab", "tzdata.zi", "a.b/c", "__init__/x")
]
NOISE = [*"0199-:+./ \n\x00dhmsTZ\u017f٣²", "9" * 20, "__init__", "/" * 3]


def outcome(parser, text):
    try:
        return parser(text)
    except ValueError as error:
        return str(error)


def is_clear(result):
    return isinstance(result, int) or (" is not a " in result and "Write " in result and len(result) < 600)


@pytest.mark.parametrize(("parser", "samples"), [(duration_seconds, DURATIONS), (until_ms, TIMES)])
def test_any_text_gives_a_number_or_a_clear_error(parser, samples):
    chance, results = random.Random(3), {}
    for _ in range(1000):
        text = chance.choice(samples)
        for _ in range(chance.randint(0, 3)):
            at = chance.randint(0, len(text))
            text = text[:at] + chance.choice(NOISE) + text[at + chance.randint(0, 1) :]
        results[text] = outcome(parser, text)
    assert {text: result for text, result in results.items() if not is_clear(result)} == {}
    assert {type(result) for result in results.values()} == {int, str}


@pytest.mark.timeout(30)
@pytest.mark.parametrize("piece", ["1", " ", "1 ", "1d", "-", "a/", "a."])
def test_long_text_is_refused(piece):
    for start in ("", "1d", "2031-01-31 17:00 ", "2031-01-31T17:00:00."):
        for count in (2000, 200_000):
            for parser in (duration_seconds, until_ms):
                result = outcome(parser, start + piece * count + "x")
                assert isinstance(result, str)
                assert is_clear(result)


def test_what_is_written_is_read_back():
    chance = random.Random(4)
    for _ in range(500):
        days, hours, minutes, seconds = (chance.randrange(1000) for _ in range(4))
        span = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
        assert duration_seconds(f"{days}d {hours} hours{minutes}m {seconds} secs") == span.total_seconds()
        moment = (datetime(2030, 1, 1, tzinfo=UTC) + span).replace(second=0)
        assert until_ms(f"{moment:%Y-%m-%d %H:%M} UTC") == until_ms(moment.isoformat()) == moment.timestamp() * 1000
