"""Whenever a condition is evaluated without the sandbox, its result is the sandbox's, to the byte."""

import random
import re

import pytest

from podium_engine.expressions.conditions import compile_condition
from podium_engine.expressions.conditions.values import BINARY, INHERITED
from podium_engine.model.payload import encode
from podium_engine.sandbox.javascript.host import POLYFILL_SOURCES
from tests.support.waiting import size

NUMBERS = [0, 1, 1, 2, 3, -1, -4, 10, 2**31, -(2**31), 2**53 - 1, 2**53, 2**53 + 1, -(2**63), 10**30]
NUMBERS += [0.0, -0.0, 1.0, 0.1, 0.2, 2.5, -1.5, 1e-7, 5e-324, 1e21, 1.7e308, 4503599627370495.5]
TEXTS = ["", "a", "a", "b", "ab", "B", "0", "1", "10", " 1", "-1", "true", "null", "length", "é", "\uff5e", "😀", "\0"]
KEYS = ["a", "b", "0", "-1", "length", "size", "toString", "__proto__", "constructor", "indexOf", "if", "toJSON"]
LITERALS = ["0", "1", "2", "3", "0.1", "2.5", "1.0", "2147483647", "999999999999999", "true", "false", "null"]
LITERALS += ["undefined", *(f"'{text}'" for text in TEXTS), '"a"', "'object'", "'undefined'", "'.size('"]
NAMES = ["x", "y", "n", "x", "y", "n", "console", "host", "escape", "value", "name", "Object", "let", "toString"]
SPACES = [" "] * 20 + ["", "", "", "\n", "\r\n", "\t", "/* c */", "/*\n*/", "// c\n", "//\r"]
# Pieces that make a source wrong, or change how JavaScript reads what is around them.
NOISE = [*"(){}[];,.=!<>+-*/?:'\"`\\\n\u2028\u00a0", "++", "--", "<!--", "-->", "?.", "??", "=>", "**", "//", "/*", "0"]
NOISE += ["1e3", "01", "1n", "return", "else", "function", "var", "'use strict';", "x", "f", "f ( )", "void", "in", "$"]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def value(self, depth=2):
        kinds = [
            *[lambda: self.pick(NUMBERS)] * 2,
            lambda: self.random.uniform(-1, 1) * 10 ** self.random.randint(-20, 16),
            *[lambda: self.pick(TEXTS)] * 2,
            lambda: self.pick([True, False, None]),
        ]
        containers = [
            lambda: [self.value(depth - 1) for _ in range(self.random.randrange(4))],
            lambda: {key: self.value(depth - 1) for key in self.random.sample(KEYS, self.random.randrange(6))},
        ]
        return self.pick(kinds + containers * depth)()

    def input(self):
        typed = {"n": self.pick(NUMBERS), "t": self.pick(TEXTS), "l": [self.value(0) for _ in range(3)]}
        return typed | {"a": self.value(), "b": self.value(), "o": {key: self.value(1) for key in KEYS[::2]}}

    def expression(self, names, depth):
        if depth <= 0:
            return self.pick([self.pick(LITERALS), f"$ . {self.pick('nntlaboz')}", self.pick(names)])

        def inner():
            return self.expression(names, depth - self.random.randint(1, 2))

        forms = [
            *[lambda: f"{inner()} {self.pick(list(BINARY))} {inner()}"] * 3,
            lambda: f"$ . n {self.pick('+-*/%')} {self.pick(['$ . a', '$ . n', '3', '0.1', '- 2'])}",
            lambda: f"{inner()} {self.pick(['&&', '||'])} {inner()}",
            lambda: f"{self.pick(['!', '-', 'typeof'])} {inner()}",
            lambda: f"{inner()} ? {inner()} : {inner()}",
            lambda: f"( {inner()} )",
            lambda: f"$ . {self.pick('tlabo')} . {self.pick(KEYS)}",
            lambda: f"$ . {self.pick('tlabo')} [ {inner()} ]",
            lambda: f"$ . {self.pick('tla')} . {self.pick(['indexOf', 'includes'])} ( {inner()} )",
            lambda: f"( function ( ) {{ {self.body(names, depth - 1, 'return')} }} {self.pick([') ( )', '( ) )'])}",
        ]
        return self.pick(forms)()

    def statement(self, names, depth, keyword):
        def inner():
            return self.statement(names, depth - 1, keyword)

        def plain():
            return f"{keyword} {self.expression(names, depth)} " + self.pick([";", ";", ";", "\n", ""])

        nested = [
            lambda: f"if ( {self.expression(names, depth - 1)} ) {inner()}",
            lambda: f"if ( {self.expression(names, depth - 1)} ) {inner()} else {inner()}",
            lambda: f"{{ {inner()} {self.pick(['', inner()])} }}",
            lambda: self.pick([";", "{ }"]),
        ]
        return self.pick([plain] * 3 + (nested if depth > 0 else []))()

    def body(self, names, depth, keyword=""):
        parts = []
        for _ in range(self.pick([1, 1, 2, 3])):
            name, draw = self.pick(NAMES), self.random.random()
            if draw < 0.2:
                parts.append(f"{self.pick(['var', 'let', 'const'])} {name} = {self.expression(names, depth - 1)} ;")
                names = [*names, name]
            elif draw < 0.3 and depth > 0:
                parts.append(f"function {name} ( ) {{ {self.body(names, depth - 1, 'return')} }}")
                names = [*names, f"{name} ( )"]
            else:
                parts.append(self.statement(names, depth, keyword))
        return " ".join(parts)

    def source(self):
        tokens = re.findall(r"'[^']*'|[^ ]+", self.body(["$ . n"], self.random.randint(1, 3)))
        for _ in range(self.pick([0, 0, 1, 2])):
            place = self.random.randrange(len(tokens) + 1)
            tokens[place : place + self.pick([0, 1])] = self.pick([[], [self.pick(NOISE)], [self.pick(NOISE)]])
        return "".join(token + self.pick(SPACES) for token in tokens)


@pytest.mark.scaled
@pytest.mark.timeout(size(3600, 180))
def test_generated_conditions_give_what_the_sandbox_gives(javascript):
    count, results = size(300_000, 5000), []
    for seed in range(count):
        generator = Generator(seed)
        source, given = generator.source(), generator.input()
        if (condition := compile_condition(source)) and (result := condition.result(given)):
            assert encode(result) == encode(javascript(source, given)), (seed, source, given)
            results.append(result.value)

    assert len(results) > count / 10
    assert set(map(type, results)) == {bool, int, float, str, type(None)}


def test_every_member_that_an_object_inherits_in_the_sandbox_is_known(javascript):
    java_names = re.findall(r"^    (\w+)\(", POLYFILL_SOURCES["java_methods"], re.MULTILINE)
    # The sandbox adds the methods that a script seems to call, even in a comment.
    source = "".join(f"// .{name}()\n" for name in java_names)
    source += "[$.__proto__, Object.prototype].flatMap((each) => Object.getOwnPropertyNames(each))"

    assert set(javascript(source, {"a": 1}).value) == INHERITED
