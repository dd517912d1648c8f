"""Reading in slices must agree with reading whole, wherever the slices end."""

import json
import random

import pytest
from msgspec import Raw

from podium_engine.model.errors import Invalid, TooLarge
from podium_engine.model.payload import (
    JsonObject,
    Payload,
    decoded_nests_deeper_than,
    nests_deeper_than,
    to_text,
    with_members_decoded,
)
from podium_engine.model.requests import StartWorkflowRequest, TaskResult, WorkflowStateUpdate
from podium_engine.model.wire import large_bodies, parse, read, slicing

SCALARS = [
    *("1", "-0.0", "1.10", "1e5", "123456789012345678901234567890", "true", "null", '""', '"é"'),
    *('"a,b"', '"]},[{"', r'"\\"', r'"\",\\\"["', r'"\ud83d\ude00\u0000"', r'"\u0024{workflow.secrets.KEY\u007d"'),
]
KEYS = ['"a"', r'"\u0061"', '"b"', '""', '"input"', '"taskResult"', r'",\"{"']


def any_json(dice, depth, kind=None):
    kind = kind or dice.choice("s[{" if depth else "s")
    if kind == "s":
        return dice.choice(SCALARS)
    items = [any_json(dice, depth - 1) for _ in range(dice.randrange(5))]
    comma = dice.choice([",", " ,\n"])
    if kind == "[":
        return f"[{comma.join(items)} ]"
    return "{ " + comma.join(f"{dice.choice(KEYS)}: {item}" for item in items) + "}"


def in_slices(text, shape):
    slices = large_bodies.read_in_slices(text.encode(), shape)
    try:
        while True:
            next(slices)
    except StopIteration as finished:
        return finished.value


def outcomes(text, shape):
    found = []
    for reader in (in_slices, lambda text, shape: read(parse(text), shape, text)):
        try:
            found.append(to_text(reader(text, shape)))
        except Invalid as error:
            found.append(f"refused: {error}")
    return found


@pytest.fixture(params=[1, 7, 60, 8192])
def slice_bytes(request, monkeypatch):
    monkeypatch.setattr(slicing, "SLICE_BYTES", request.param)


@pytest.mark.parametrize(
    ("shape", "template"),
    [
        (JsonObject, "\t%(payload)s "),
        (StartWorkflowRequest, '{"input": %(any)s, "correlationId": 1.10, "input": %(payload)s, "unknown": %(any)s}'),
        (StartWorkflowRequest, '{"input": %(payload)s, "name": "n", "input": %(any)s}'),
        (TaskResult, '{"outputData": %(payload)s, "logs": ["line"], "workerId": null}'),
        (WorkflowStateUpdate, '{"taskResult": {"outputData": %(payload)s}, "variables": %(payload)s}'),
        (WorkflowStateUpdate, '{"taskResult": {"outputData": %(payload)s}, "taskResult": %(any)s}'),
    ],
)
def test_what_is_stored_is_the_same(slice_bytes, shape, template):
    dice = random.Random(template)
    for _ in range(40):
        text = template % {"payload": any_json(dice, 5, "{"), "any": any_json(dice, 3)}
        sliced, whole = outcomes(text, shape)
        assert sliced == whole, text


@pytest.mark.parametrize(
    "member",
    [
        r'[1, "\ud800"]',
        r'[1, "\udc00x"]',
        '[1, "\n"]',
        "[1,\n 2,, 3]",
        "[1, 2}",
        "[1, 01]",
        "[1, NaN]",
        '[1, "open]',
        "[1," * 249 + "1" + "]" * 249,
        "[" * 249 + "]" * 249,
        "[" * 100_000,
    ],
    ids=lambda member: member[:20],
)
@pytest.mark.parametrize("name", ["input", "unknown"])
def test_what_is_refused_is_the_same(slice_bytes, name, member):
    sliced, whole = outcomes(f'{{"name": "n", "{name}": {{"a": 1, "b": {member}}}}}', StartWorkflowRequest)
    assert sliced.startswith("refused")
    assert sliced == whole


@pytest.mark.parametrize("name", ["input", "unknown"])
@pytest.mark.parametrize(("scalar", "cause"), [("1e999", "out of range, between bytes"), (r'"\q"', "invalid escape")])
def test_a_scalar_that_cannot_be_decoded_is_refused(slice_bytes, name, scalar, cause):
    with pytest.raises(Invalid, match=cause):
        in_slices(f'{{"{name}": {{"a": [1, 2, {scalar}]}}}}', StartWorkflowRequest)


@pytest.mark.parametrize("text", ["[1, 2]", '{"input": [1, 2]}', '{"input": {}} 1', "[1, 2"])
def test_a_body_of_the_wrong_type_is_refused_in_the_same_words(slice_bytes, text):
    sliced, whole = outcomes(text, StartWorkflowRequest)
    assert sliced.startswith("refused")
    assert sliced == whole


def test_the_deepest_legal_nesting_is_accepted(slice_bytes):
    text = '{"a":' + '[1,{"b":2,"c":' * 124 + "[]" + "}]" * 124 + "}"
    assert outcomes(text, JsonObject) == [text, text]


def test_a_large_member_stays_text_and_cannot_forge_a_reference():
    forged = r'"\u0024{workflow.secrets.KEY\u007d"'
    value = in_slices('{"rows": [' + ",".join([forged] * 1000) + "]}", JsonObject)
    assert isinstance(value["rows"], Raw)
    assert not Payload.of(value).may_hold_secrets
    assert with_members_decoded(value) == {"rows": ["${workflow.secrets.KEY}"] * 1000}


def test_more_keys_than_any_payload_can_have_are_refused(monkeypatch):
    monkeypatch.setattr(slicing, "MAX_KEYS", 3000)
    assert in_slices(json.dumps({"rows": [{"a": 1}] * 9000}), JsonObject)
    with pytest.raises(TooLarge):
        in_slices(json.dumps({"rows": dict.fromkeys(range(9000))}), JsonObject)


def test_values_are_counted_outside_strings_only():
    text = json.dumps([{"a": '\\",[{' * 30_000, "b": [1, 2]}] * 3).encode()
    assert list(slicing.count_values(text))[-1] == (15, 7)


@pytest.mark.parametrize("filler", [{}, '"[[\\', [[[[[[[[[[1]]]]]]]]]]])
@pytest.mark.parametrize(("depth", "is_deeper"), [(249, False), (250, True)])
def test_the_depth_of_a_value_with_many_members_is_exact(filler, depth, is_deeper):
    value = [filler] * 6000 + [json.loads("[" * depth + "]" * depth)]
    assert nests_deeper_than(250, value, to_text(value)) is is_deeper
    assert decoded_nests_deeper_than(250, value, to_text(value)) is is_deeper


@pytest.mark.parametrize("innermost", ["{}", '{"a":1}'])
@pytest.mark.parametrize(("depth", "is_deeper"), [(250, False), (251, True)])
def test_the_depth_of_decoded_objects_is_exact(innermost, depth, is_deeper):
    text = '{"a":' * (depth - 1) + innermost + "}" * (depth - 1)
    assert decoded_nests_deeper_than(250, json.loads(text), text) is is_deeper
