"""Compiling a subset of JavaScript into closures. Anything else raises `NeedsSandbox`, and so does a syntax error.

The subset has no loop and no assignment, and calls each function at most once, so each token is evaluated at most once.
A name is declared once in the whole source, and only used after that, so hoisting and shadowing cannot matter.
"""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from podium_engine.expressions.conditions.values import (
    BINARY,
    INHERITED,
    METHODS,
    UNARY,
    UNDEFINED,
    NeedsSandbox,
    Value,
    is_truthy,
    member,
)

# Takes the values of `$` and of the variables.
Code: TypeAlias = Callable[[dict[str, Value]], Value]

MAX_SOURCE_LENGTH = 4000
MAX_TOKENS = 400
MAX_DEPTH = 30

# `++` and `--` are tokens so that they are refused, and not read as two signs.
_TOKEN = re.compile(
    r"""(?P<space>(?:[ \t\r\n]|//[\t -~]*+(?![^\r\n])|/\*[\t\r\n -~]*?\*/)*+)
    (?: (?P<number>(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,15})?(?![\w$.]))
      | (?P<name>[A-Za-z_$][A-Za-z0-9_$]*+)
      | (?P<string>'[^'\\\x00-\x1f\u2028\u2029]*+'|"[^"\\\x00-\x1f\u2028\u2029]*+")
      | (?P<mark>[=!]==?|[<>]=?|&&|\|\||\+\+|--|[-+*/%!?:;.=(){}\[\]])
      | (?P<end>\Z) )""",
    re.VERBOSE,
)
_LEVELS = (("||",), ("&&",), ("==", "!=", "===", "!=="), ("<", "<=", ">", ">="), ("+", "-"), ("*", "/", "%"))
_PRECEDENCE = {mark: level for level, marks in enumerate(_LEVELS) for mark in marks}
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": UNDEFINED}
_DECLARATIONS = ("var", "let", "const")
# A line break ends a statement before one of these, since none of them can continue an expression.
_BEGINS_STATEMENT = (*_DECLARATIONS, "if", "else", "return", "function")
_RESERVED = re.compile(
    r"[^a-z].*|arguments|async|await|break|case|catch|class|const|continue|debugger|default|delete|do|else|enum|eval"
    r"|export|extends|false|finally|for|function|globalThis|if|implements|import|in|instanceof|interface|let|new|null"
    r"|of|package|private|protected|public|return|static|super|switch|this|throw|true|try|typeof|undefined|using|var"
    r"|void|while|with|yield"
)
# What a statement gives if it has no value, or in a function, if it does not return.
_NOTHING = object()


class _Token(NamedTuple):
    kind: str
    text: str
    begins_line: bool


def parse(source: str) -> Code:
    return _Parser(_tokens(source)).body(until="")


def _tokens(source: str) -> list[_Token]:
    tokens: list[_Token] = []
    position = 0
    while len(tokens) <= MAX_TOKENS and (found := _TOKEN.match(source, position)):
        kind, space, position = str(found.lastgroup), found["space"], found.end()
        tokens.append(_Token(kind, found[kind], "\n" in space or "\r" in space))
        if kind == "end":
            return tokens
    raise NeedsSandbox


def _require(holds: object) -> None:
    if not holds:
        raise NeedsSandbox


def _constant(value: Value) -> Code:
    return lambda _: value


def _binary(apply: Callable[[Value, Value], Value], left: Code, right: Code) -> Code:
    return lambda names: apply(left(names), right(names))


def _logical(stops_at: bool, left: Code, right: Code) -> Code:
    return lambda names: value if is_truthy(value := left(names)) is stops_at else right(names)


def _choice(test: Code, then: Code, otherwise: Code) -> Code:
    return lambda names: then(names) if is_truthy(test(names)) else otherwise(names)


def _or_undefined(code: Code) -> Code:
    return lambda names: UNDEFINED if (value := code(names)) is _NOTHING else value


def _sequence(statements: list[Code], *, in_function: bool) -> Code:
    """A function gives the first value, which is a `return`'s. A script gives the last."""

    def run(names: dict[str, Value]) -> Value:
        last = _NOTHING
        for statement in statements:
            if (value := statement(names)) is not _NOTHING:
                last = value
                if in_function:
                    break
        return last

    return statements[0] if len(statements) == 1 else run


class _Parser:
    def __init__(self, tokens: list[_Token]) -> None:
        self._tokens = tokens[::-1]
        self._depth = 0
        self._in_function = False
        self._declared: set[str] = set()
        # The variables that are in scope, and the script's functions that have not been called.
        self._variables = {"$"}
        self._functions: dict[str, Code] = {}

    @property
    def _next(self) -> _Token:
        return self._tokens[-1]

    def _take(self) -> _Token:
        _require(self._next.kind != "end")
        return self._tokens.pop()

    def _accept(self, text: str) -> bool:
        return self._next.text == text and bool(self._take())

    def _expect(self, *texts: str) -> None:
        for text in texts:
            _require(self._accept(text))

    def _nested(self, rule: Callable[[], Code]) -> Code:
        self._depth += 1
        _require(self._depth <= MAX_DEPTH)
        code = rule()
        self._depth -= 1
        return code

    def body(self, until: str) -> Code:
        """Parse the script or a function's body. Only these can hold declarations."""
        statements = []
        while self._next.text != until:
            if self._next.text in _DECLARATIONS:
                statements.append(self._variable())
            elif not self._in_function and self._accept("function"):
                name = self._new_name()
                self._functions[name] = self._function()
            else:
                statements.append(self._nested(self._statement))
        return _or_undefined(_sequence(statements, in_function=self._in_function))

    def _new_name(self) -> str:
        kind, name, _ = self._take()
        _require(kind == "name" and not (_RESERVED.fullmatch(name) or name in INHERITED or name in self._declared))
        self._declared.add(name)
        return name

    def _variable(self) -> Code:
        self._take()
        name = self._new_name()
        self._expect("=")
        value = self._expression()
        self._end_statement()
        self._variables.add(name)

        def declare(names: dict[str, Value]) -> Value:
            names[name] = value(names)
            return _NOTHING

        return declare

    def _function(self) -> Code:
        self._expect("(", ")", "{")
        outer = self._in_function, self._variables
        self._in_function, self._variables = True, set(self._variables)
        code = self.body(until="}")
        self._in_function, self._variables = outer
        self._expect("}")
        return code

    def _statement(self) -> Code:
        if self._accept(";"):
            return _constant(_NOTHING)
        if self._accept("{"):
            statements = []
            while not self._accept("}"):
                statements.append(self._nested(self._statement))
            return _sequence(statements, in_function=self._in_function)
        if self._accept("if"):
            test, then = self._parenthesized(), self._nested(self._statement)
            choice = _choice(test, then, self._nested(self._statement) if self._accept("else") else _constant(_NOTHING))
            return choice if self._in_function else _or_undefined(choice)
        if self._in_function:
            # A line break after `return` would end the statement.
            _require(self._accept("return") and not self._next.begins_line)
        else:
            _require(self._next.text != "function")
        code = self._expression()
        self._end_statement()
        return code

    def _end_statement(self) -> None:
        _, text, begins_line = self._next
        _require(self._accept(";") or text in ("}", "") or (begins_line and text in _BEGINS_STATEMENT))

    def _parenthesized(self) -> Code:
        self._expect("(")
        code = self._expression()
        self._expect(")")
        return code

    def _expression(self) -> Code:
        return self._nested(self._conditional)

    def _conditional(self) -> Code:
        test = self._operation(0)
        if not self._accept("?"):
            return test
        then = self._expression()
        self._expect(":")
        return _choice(test, then, self._expression())

    def _operation(self, lowest: int) -> Code:
        code = self._unary()
        while (level := _PRECEDENCE.get(self._next.text, -1)) >= lowest:
            mark, right = self._take().text, self._operation(level + 1)
            code = _binary(BINARY[mark], code, right) if mark in BINARY else _logical(mark == "||", code, right)
        return code

    def _unary(self) -> Code:
        if self._next.text not in UNARY:
            return self._members(self._primary())
        apply, operand = UNARY[self._take().text], self._nested(self._unary)
        return lambda names: apply(operand(names))

    def _members(self, code: Code) -> Code:
        while True:
            if self._accept("["):
                code = _binary(member, code, self._expression())
                self._expect("]")
            elif self._accept("."):
                kind, name, _ = self._take()
                _require(kind == "name")
                if name in METHODS and self._next.text == "(":
                    code = _binary(METHODS[name], code, self._parenthesized())
                else:
                    code = _binary(member, code, _constant(name))
            else:
                return code

    def _primary(self) -> Code:
        if self._next.text == "(":
            return self._parenthesized_or_called()
        kind, text, _ = self._take()
        if kind in ("number", "string"):
            return _constant(float(text) if kind == "number" else text[1:-1])
        if text in _CONSTANTS:
            return _constant(_CONSTANTS[text])
        if text in self._variables:
            return lambda names: names[text]
        _require(text in self._functions)
        self._expect("(", ")")
        return self._functions.pop(text)

    def _parenthesized_or_called(self) -> Code:
        """A function is called at once, as `(function () {...})()` or as `(function () {...}())`."""
        if self._tokens[-2].text != "function":
            return self._parenthesized()
        self._expect("(", "function")
        code = self._nested(self._function)
        self._expect(*("())" if self._next.text == "(" else ")()"))
        return code
