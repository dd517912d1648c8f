import pytest

from podium_engine.definitions.masked_copies import keys_of_copies


@pytest.mark.parametrize("count", [1, 101, 5000])
def test_a_copy_inside_text_is_found_among_any_number_of_masked_values(count):
    source = {"rows": [{"card": f"4111-é-{number:06}"} for number in range(count)]}
    copies = {"before": "4111-é-", "note": "Charged 4111-é-000000.", "after": "000000", "whole": "4111-é-000000"}
    assert keys_of_copies([source], [copies], ["card"]) == ["note", "whole"]


def test_a_value_is_not_found_across_two_texts():
    assert keys_of_copies([{"card": "41112222"}], [{"a": "a 4111", "b": "2222 b"}], ["card"]) == []
