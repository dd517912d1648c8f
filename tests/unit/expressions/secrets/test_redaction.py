"""Finding a secret's value in data, and replacing it with a reference."""

import base64

import pytest

from podium_engine.expressions.secrets.redaction import Redactor


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (base64.b64encode(b"hunter2").decode(), "[redacted]=="),
        ({"pin": 123456, "n": 1234567}, {"pin": "[redacted]", "n": 1234567}),
        ("eu is too short to look for", "eu is too short to look for"),
        ("another task's", "another task's"),
    ],
)
def test_data_loses_only_what_the_task_was_given(given, expected):
    secrets = {"A": "hunter2", "PIN": "123456", "ZONE": "eu", "OTHER": "another task's"}
    assert Redactor(["A", "PIN", "ZONE", "UNSET"], secrets).data(given) == expected


def test_the_members_of_a_json_secret_are_redacted_as_far_as_they_were_given():
    secrets = {"DB": '{"region": "eu-north", "password": "hunter2"}'}
    assert Redactor(["DB"], secrets).message("hunter2 was refused") == "[redacted] was refused"
    assert Redactor(["DB"], secrets).data(["eu-north", "hunter2"]) == ["[redacted]", "[redacted]"]
    assert Redactor(["DB.password"], secrets).data(["eu-north", "hunter2"]) == ["eu-north", "[redacted]"]


def test_a_reason_that_was_cut_off_inside_a_secret_loses_its_end_and_confirms_no_guess():
    redactor = Redactor(["KEY"], {"KEY": "sk_live_4eC39HqLyjWD"})

    assert {redactor.message(f"no order sk_live_{guess}") for guess in ("4", "5", "4eC3", "4eC4")} == {
        "no order [redacted]"
    }
    assert redactor.message("sk_live_ keys start so, and this one is valid") == (
        "sk_live_ keys start so, and this one is valid"
    )
