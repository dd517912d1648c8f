"""A payload that is split into pages and put together again is what decoding it whole would give."""

import json
import random
import weakref

import pytest
import uvloop

from podium_engine.model.errors import Invalid
from podium_engine.model.large.pointers import size_in_blobs
from podium_engine.model.payload import MAX_PAYLOAD_DEPTH, decode, encode
from podium_engine.runtime.payloads.pages import PageReader, with_key
from podium_engine.runtime.payloads.splitting import Splitter
from podium_engine.runtime.payloads.writing import NewBlob
from tests.support.waiting import size

PIECES = ["a", "é", "😀", '"', "\\", "\\u0023blob:", ",", "},{", "]", "\n", "\0", " "]


def value_from(rng, depth=0):
    count = rng.choice([0, 1, 3, 25 // (depth + 1)])
    match rng.randrange(5 if depth < 4 else 3):
        case 0:
            return rng.choice([None, True, -0.5, 1e300, 10**30, 7])
        case 1 | 2:
            return "".join(rng.choices(PIECES, k=count * 4))
        case 3:
            return [value_from(rng, depth + 1) for _ in range(count)]
    return {f"{rng.choice(PIECES)}{number}": value_from(rng, depth + 1) for number in range(count)}


async def round_trip(text, chunk_bytes=50, path=()):
    async def chunks():
        for start in range(0, len(text), chunk_bytes):
            yield text[start : start + chunk_bytes]

    blob = NewBlob(weakref.WeakValueDictionary())
    rest, short = await Splitter(chunks(), blob, 64, 10**9).split(path)
    await blob.flush()
    reader = PageReader(lambda _, start, stop: blob.read(start, stop))
    whole = b"".join([piece async for piece in reader.expanded(with_key(short, blob.key))])
    assert len(short) + size_in_blobs(short.decode()) == len(whole)
    return whole, short, rest


def test_any_json_survives_however_it_is_written_and_however_it_arrives():
    async def check(rng):
        value = {"value": value_from(rng), "other": value_from(rng)}
        text = json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1])).encode()
        assert (found := await round_trip(text))[0] == encode(value)
        assert found == await round_trip(text, rng.choice([1, 7, 10_000]))

        broken = bytearray(text)
        broken[rng.randrange(1, len(text))] = rng.choice(b'",:[]{}\\ \xff1')
        try:
            expected = decode(broken)
        except ValueError:
            with pytest.raises(Invalid, match="malformed"):
                await round_trip(bytes(broken))
        else:
            assert decode((await round_trip(bytes(broken)))[0]) == expected

    async def check_all():
        for seed in range(size(3000, 60)):
            await check(random.Random(seed))

    uvloop.run(check_all())


def test_the_rest_of_a_request_keeps_its_own_text():
    text = b'\xef\xbb\xbf{"id": 1.50, "a": {"b": {"x": "%s"}, "c": "%s"}}' % (b"x" * 200, b"c" * 200)
    whole, _, rest = uvloop.run(round_trip(text, path=("a", "b")))
    assert (decode(whole), rest) == ({"x": "x" * 200}, b'{"id": 1.50, "a": {"b": {}, "c": "%s"}}' % (b"c" * 200))


def test_nesting_has_the_usual_limit():
    def nested(depth):
        return b'{"a":%s%s}' % (b"[" * (depth - 1), b"]" * (depth - 1))

    assert uvloop.run(round_trip(nested(MAX_PAYLOAD_DEPTH)))[0] == nested(MAX_PAYLOAD_DEPTH)
    with pytest.raises(Invalid, match="nested"):
        uvloop.run(round_trip(nested(MAX_PAYLOAD_DEPTH + 1)))
