"""JavaScript's operators, for the operands that they do not coerce. Any others raise `NeedsSandbox`.

Every number is a float, as in JavaScript. None is ever NaN, infinite, -0 or beyond the safe integers.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, Final, TypeAlias

from podium_engine.model.payload import Json

Value: TypeAlias = Any

UNDEFINED: Final = object()
MAX_TEXT_LENGTH = 65_536
MAX_SEARCHED_ITEMS = 1000
# What an object of the input may inherit in the sandbox: JavaScript's members, and the methods of a Java map.
INHERITED: Final = frozenset(
    {
        *("constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString", "toString"),
        *("valueOf", "__proto__", "__defineGetter__", "__defineSetter__", "__lookupGetter__", "__lookupSetter__"),
        *("get", "getOrDefault", "containsKey", "containsValue", "size", "isEmpty", "keySet", "values", "entrySet"),
        *("forEach", "put", "putIfAbsent", "putAll", "remove", "clear", "equals"),
    }
)

_UNSAFE = 2**53
_CONTAINERS = (dict, list)
_TYPE_NAMES: dict[type, str] = {bool: "boolean", float: "number", str: "string", object: "undefined"}


class NeedsSandbox(Exception):
    """The source or a value is outside the subset."""


def read(value: Json) -> Value:
    """Take one value from the input. Types must match exactly, since a reference to a secret is a subclass of `str`."""
    kind = type(value)
    if kind is int or kind is float:
        return _number(value)
    if kind is dict or kind is list or kind is bool or value is None or (kind is str and len(value) <= MAX_TEXT_LENGTH):
        return value
    raise NeedsSandbox


def as_result(value: Value) -> Json:
    if type(value) in _CONTAINERS:
        raise NeedsSandbox
    if type(value) is float and value.is_integer():
        return int(value)
    return None if value is UNDEFINED else value


def is_truthy(value: Value) -> bool:
    return value is not UNDEFINED and (type(value) in _CONTAINERS or bool(value))


def member(owner: Value, key: Value) -> Value:
    kind = type(owner)
    if kind is dict:
        name = _text(key)
        if name in owner and name != "__proto__":
            return read(owner[name])
        if name not in INHERITED:
            return UNDEFINED
    elif kind is list and type(key) is float and key.is_integer():
        return read(owner[int(key)]) if 0 <= key < len(owner) else UNDEFINED
    elif key == "length" and (kind is list or _is_ascii(owner)):
        return float(len(owner))
    raise NeedsSandbox


def _number(number: float) -> float:
    if not -_UNSAFE < number < _UNSAFE or (number == 0 and math.copysign(1, number) < 0):
        raise NeedsSandbox
    return float(number)


def _text(value: Value) -> str:
    if type(value) is str:
        return value
    if type(value) is float and value.is_integer():
        return str(int(value))
    raise NeedsSandbox


def _is_ascii(value: Value) -> bool:
    """JavaScript counts and orders UTF-16 units, and Python code points."""
    return type(value) is str and value.isascii()


def _is_same(left: Value, right: Value) -> bool:
    if type(left) is not type(right):
        return False
    if type(left) in _CONTAINERS:
        raise NeedsSandbox
    return bool(left == right)


def _is_equal(left: Value, right: Value) -> bool:
    lacks_left, lacks_right = left is None or left is UNDEFINED, right is None or right is UNDEFINED
    if lacks_left or lacks_right:
        return lacks_left and lacks_right
    if type(left) is not type(right):
        raise NeedsSandbox
    return _is_same(left, right)


def _ordering(compare: Callable[[Value, Value], bool]) -> Callable[[Value, Value], bool]:
    def apply(left: Value, right: Value) -> bool:
        if (type(left) is float and type(right) is float) or (_is_ascii(left) and _is_ascii(right)):
            return compare(left, right)
        raise NeedsSandbox

    return apply


def _arithmetic(calculate: Callable[[float, float], float], *, divides: bool = False) -> Callable[..., float]:
    def apply(left: Value, right: Value) -> float:
        if type(left) is not float or type(right) is not float or (divides and right == 0):
            raise NeedsSandbox
        return _number(calculate(left, right))

    return apply


_sum, _product = _arithmetic(operator.add), _arithmetic(operator.mul)


def _add(left: Value, right: Value) -> Value:
    return read(_text(left) + _text(right)) if str in (type(left), type(right)) else _sum(left, right)


def _index_of(owner: Value, wanted: Value) -> float:
    if type(owner) is list and len(owner) <= MAX_SEARCHED_ITEMS:
        return float(next((index for index, item in enumerate(owner) if _is_same(read(item), wanted)), -1))
    if _is_ascii(owner) and type(wanted) is str:
        return float(owner.find(wanted))
    raise NeedsSandbox


UNARY: Final[dict[str, Callable[[Value], Value]]] = {
    "!": lambda value: not is_truthy(value),
    "-": lambda value: _product(value, -1.0),
    "typeof": lambda value: _TYPE_NAMES.get(type(value), "object"),
}
BINARY: Final[dict[str, Callable[[Value, Value], Value]]] = {
    "===": _is_same,
    "!==": lambda left, right: not _is_same(left, right),
    "==": _is_equal,
    "!=": lambda left, right: not _is_equal(left, right),
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "+": _add,
    "-": _arithmetic(operator.sub),
    "*": _product,
    "/": _arithmetic(operator.truediv, divides=True),
    "%": _arithmetic(math.fmod, divides=True),
}
METHODS: Final[dict[str, Callable[[Value, Value], Value]]] = {
    "indexOf": _index_of,
    "includes": lambda owner, wanted: _index_of(owner, wanted) >= 0,
}
