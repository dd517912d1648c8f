"""Which conditions need no sandbox. `tests/integration/sandbox/test_simple_conditions.py` compares their results."""

import pytest

from podium_engine.expressions.conditions import compile_condition
from podium_engine.expressions.conditions.parser import MAX_DEPTH, MAX_SOURCE_LENGTH, MAX_TOKENS
from podium_engine.expressions.conditions.values import MAX_SEARCHED_ITEMS, MAX_TEXT_LENGTH
from podium_engine.model.scripts import ScriptResult
from podium_engine.model.secret_text import SecretText

GIVEN = {
    "loop": {"iteration": 2},
    "n": 3,
    "kind": "one",
    "list": ["a", 1, None],
    "none": None,
    "huge": 2**53,
    "zero": -0.0,
    "nan": float("nan"),
    "emoji": "😀",
    "secret": SecretText(("", "TOKEN", "")),
    "long": "x" * (MAX_TEXT_LENGTH + 1),
    "half": "x" * (MAX_TEXT_LENGTH // 2 + 1),
    "many": [0] * (MAX_SEARCHED_ITEMS + 1),
}
SIMPLE = {
    "if ($.loop['iteration'] < $.n) { true; } else { false; }": True,
    "$.loop.iteration < $.list.length && $.loop['done'] != true": True,
    "$.kind == 'two' ? 'second' : ($.kind === \"one\" ? 'first' : 'other')": "first",
    "(function () {\r\n  if ($.n > 3) {\n return true; }\n  return false;\n})();": False,
    "function e() { var half = $.n / 2; return half } e(); // The result": 1.5,
    "const most = 2; $.n % most": 1,
    "$.list.indexOf(1) >= 0 && $.kind.includes('n') && typeof $.absent == 'undefined'": True,
    "$.none || 'case ' + $.n": "case 3",
    "$.emoji == '😀' && $.many.length": MAX_SEARCHED_ITEMS + 1,
    "1; if (false) 2": None,
}


@pytest.mark.parametrize(("source", "value"), SIMPLE.items())
def test_common_conditions_are_evaluated(source, value):
    assert repr(compile_condition(source).result(GIVEN)) == repr(ScriptResult(value))


@pytest.mark.parametrize(
    "source",
    [
        *("$.n == '3'", "$.n < '4'", "$.n == true", "$.none < 1", "$.absent + 1", "'' + 0.5", "$.list == $.list"),
        *("$.huge > 0", "$.zero", "-4 % 2", "$.nan", "1 / 0", "999999999999999 * 10"),
        *("$.emoji.length", "$.emoji < 'a'", "$.kind[0]", "$.size", "$.toString", "$.list.map", "$.none.n", "$.loop"),
        *("$.secret == ''", "$.long == ''", "$.half + $.half", "$.many.includes(1)"),
    ],
)
def test_an_uncertain_value_is_left_to_the_sandbox(source):
    assert compile_condition(source).result(GIVEN) is None


@pytest.mark.parametrize(
    "source",
    [
        *("$.n = 1", "$.n--1", "1 <!--2", "while (true) {}", "Math.random()", "$.list.size()", r"'\n'", "010", "("),
        *("return 1", "(function () { return\n1 })()", "function f() { return f() } f()", "function f() {} f(); f()"),
        *("x; var x = 1", "var x = 1; var x = 2", "var undefined = 1", "{ let x = 1 } x", "$.each.failures.length"),
        "(" * MAX_DEPTH + "1" + ")" * MAX_DEPTH,
        "!" * MAX_DEPTH + "1",
        "{" * 199 + "}" * 199,
        "1" + "+1" * (MAX_TOKENS // 2),
        "1" + " " * MAX_SOURCE_LENGTH,
    ],
    ids=lambda source: source[:30],
)
def test_other_syntax_and_large_sources_are_left_to_the_sandbox(source):
    assert compile_condition(source) is None
