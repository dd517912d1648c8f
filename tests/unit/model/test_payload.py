import pytest

from podium_engine.model.payload import EMPTY, NOT_LOADED, Payload
from podium_engine.model.records import Execution, Task
from podium_engine.model.secret_text import SecretText
from podium_engine.store.rows import EXECUTION_PAYLOADS, execution_from, execution_row, task_from, task_row
from podium_engine.store.schema import executions
from podium_engine.store.statements import Insert


def test_a_payload_is_decoded_once_and_keeps_its_text():
    payload = Payload('{"b":12345678901234567890,"a":[1]}')

    assert payload.value is payload.value
    assert payload.value == {"b": 12345678901234567890, "a": [1]}
    assert payload.shown == payload.text == '{"b":12345678901234567890,"a":[1]}'


@pytest.mark.parametrize("attribute", ["text", "value", "shown"])
def test_reading_a_payload_that_was_not_loaded_raises(attribute):
    with pytest.raises(LookupError, match="not loaded"):
        getattr(NOT_LOADED, attribute)


def test_runs_share_no_dict_through_the_empty_payload():
    EMPTY.value["card"] = "4242"

    assert EMPTY.value == {}


def test_only_a_real_reference_to_a_secret_survives_storage_as_one():
    stored = Payload.of({"real": SecretText(["", "key", ""]), "forged": "${workflow.secrets.key}"})
    value = Payload(stored.column).value

    assert stored.may_hold_secrets
    assert (type(value["real"]), type(value["forged"])) == (SecretText, str)


def test_each_payload_goes_to_its_own_column_and_back():
    one, two, three = (Payload.of({"n": n}) for n in range(3))
    run = Execution("id", "flow", 1, "hash", variables=one, input=NOT_LOADED, output=three)
    task = Task("id", "run", "a", "SIMPLE", "a", "a", input=one, output=two)

    written = Insert(executions, payloads=EXECUTION_PAYLOADS).columns
    columns = {column.name: value for column, value in zip(written, execution_row(run), strict=True)}
    assert (columns["variables"], columns["input"], columns["output"]) == ('{"n":0}', "", '{"n":2}')
    assert execution_from([columns[column.name] for column in executions.c]) == run
    assert task_from(task_row(task)) == task


def test_a_large_payload_has_the_same_value_after_one_member_has_been_read():
    value = {"rows": ["é"] * 20_000, "null": None, "n": {"a": 1}}
    payload = Payload.of(value)
    assert [payload.value_with(key) for key in ("n", "null", "absent", "n")] == [
        {"n": {"a": 1}},
        {"null": None},
        {},
        {"n": {"a": 1}},
    ]
    assert list(payload.value.items()) == list(value.items())
