"""Reading a request whose JSON has many values, with its payload kept as text."""

import functools
from collections.abc import Callable, Collection, Generator
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Raw, inspect

from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json, JsonObject, encode, with_members_encoded
from podium_engine.model.requests import StartWorkflowRequest, TaskResult, WorkflowStateUpdate
from podium_engine.model.wire import malformed, parse, read, too_deep
from podium_engine.model.wire.slicing import Counts, count_values, reencode

T = TypeVar("T")

# The limits on JSON that is decoded whole, which stops every other request while it lasts.
MAX_DECODED_VALUES = 2_000_000
MAX_DECODED_CONTAINERS = 500_000
# Items of the lists and maps that a request's type declares, such as tasks, names and log lines. Each is converted and
# checked, which costs far more than decoding it.
MAX_TYPED_ITEMS = 100_000

# Roughly what is allocated for each, divided by the number of copies that the memory budget assumes for a byte of text.
_BYTES_PER_KEY, _BYTES_PER_CONTAINER, _BYTES_PER_VALUE = 64, 48, 16


_type_info: Callable[[Any], inspect.Type] = functools.cache(inspect.type_info)


class _PayloadField(NamedTuple):
    attribute: str
    json_name: str
    shape: Any


# By request type, the field that is its payload or leads to it.
_PAYLOAD_FIELDS: dict[Any, _PayloadField] = {
    StartWorkflowRequest: _PayloadField("input", "input", JsonObject),
    TaskResult: _PayloadField("output_data", "outputData", JsonObject),
    WorkflowStateUpdate: _PayloadField("task_result", "taskResult", TaskResult),
}


def check_decodable(text: bytes) -> Generator[int, None, None]:
    """Refuse JSON with too many values to decode whole. After each slice, yield the bytes to reserve for decoding."""
    counts = Counts(0, 0)
    for counts in count_values(text):
        if counts.containers > MAX_DECODED_CONTAINERS:
            raise _too_many(f"{MAX_DECODED_CONTAINERS} arrays and objects")
        if counts.values > MAX_DECODED_VALUES:
            raise _too_many(f"{MAX_DECODED_VALUES} values")
        yield 0
    yield counts.containers * _BYTES_PER_CONTAINER + counts.values * _BYTES_PER_VALUE


def check_typed_items(value: Json, shape: Any) -> None:
    """Refuse a value with too many items to read as `shape`. A list may stand for one item, and one item for a list."""
    pending, count = [(_type_info(shape), value)], 0
    while pending:
        kind, node = pending.pop()
        items: Collection[Json] = ()
        match kind:
            case inspect.Metadata():
                pending.append((kind.type, node))
            case inspect.UnionType():
                pending += ((each, node) for each in kind.types)
            case inspect.StructType() if isinstance(node, dict) and node:
                members = ((field.type, node.get(field.encode_name)) for field in kind.fields)
                pending += (member for member in members if member[1] and isinstance(member[1], dict | list))
            case inspect.StructType() if isinstance(node, list):
                items = node
            case inspect.CollectionType():
                kind, items = kind.item_type, node if isinstance(node, list) else [node]
            case inspect.DictType() if isinstance(node, dict):
                kind, items = kind.value_type, node.values()
        if items and not isinstance(kind, inspect.AnyType):
            if (count := count + len(items)) > MAX_TYPED_ITEMS:
                raise Invalid.at("", f"The JSON lists more than {MAX_TYPED_ITEMS} tasks, names and other items in all.")
            pending += ((kind, item) for item in items if isinstance(item, dict | list))


def _too_many(what: str) -> Invalid:
    return Invalid.at("", f"The JSON has more than {what}. Only a start's input or a task's output may have more.")


def read_in_slices(text: bytes, shape: type[T]) -> Generator[int, None, T]:
    """Do what `read(parse(text), shape)` does, but leave the arrays and objects in the payload as `Raw` text.

    `text` is valid UTF-8, and `shape` is `JsonObject` or a request type with a payload. After each slice of the work,
    yield the bytes to reserve besides those of the text.
    """
    try:
        rest = yield from _without_payload(Raw(text), shape)
    except RecursionError:
        raise too_deep() from None
    except msgspec.DecodeError as error:
        raise malformed(text.decode(), str(error)) from None
    slices = reencode(text, path_to_payload(shape))
    try:
        while True:
            yield next(slices) * _BYTES_PER_KEY
    except StopIteration as finished:
        payload = finished.value
    except RecursionError:
        raise too_deep() from None
    return (yield from read_with_payload(rest, shape, payload))


def with_payload_encoded(request: T) -> T:
    """Turn the payload's members into text, in a start or a worker's result, so that they are encoded only once.

    Other requests may have an idempotency key, and a repeat is compared with the keys of its objects sorted.
    """
    if isinstance(request, StartWorkflowRequest):
        request.input = with_members_encoded(request.input)
    elif isinstance(request, TaskResult):
        request.output_data = with_members_encoded(request.output_data)
    return request


def path_to_payload(shape: Any) -> tuple[str, ...]:
    return tuple(field.json_name for field in _fields_to_payload(shape))


def read_with_payload(rest: bytes, shape: type[T], payload: Json) -> Generator[int, None, T]:
    """Read a request whose text has an empty payload, and give it `payload` if that is an object."""
    fields = _fields_to_payload(shape)
    yield from check_decodable(rest)
    # The other members are read from their own text, since a number in a string field keeps its digits.
    check_typed_items(value := parse(rest_text := rest.decode()), shape)
    request = read(value, shape, rest_text)
    if not isinstance(payload, dict):
        return request
    if not fields:
        return payload  # type: ignore[return-value]
    holder = functools.reduce(getattr, (field.attribute for field in fields[:-1]), request)
    setattr(holder, fields[-1].attribute, payload)
    return request


def _fields_to_payload(shape: Any) -> list[_PayloadField]:
    if shape == JsonObject:
        return []
    field = _PAYLOAD_FIELDS[shape]
    return [field, *_fields_to_payload(field.shape)]


def _without_payload(text: Raw, shape: Any, *, is_checked: bool = False) -> Generator[int, None, bytes]:
    """Check the syntax without building values. Return the text with an empty payload, and no unknown members."""
    if shape != JsonObject:
        try:
            members = msgspec.json.decode(text, type=_raw_members(shape))
        except msgspec.ValidationError:
            pass
        else:
            yield 0
            given = {name: raw for name, raw in msgspec.structs.asdict(members).items() if len(raw)}
            if (field := _PAYLOAD_FIELDS[shape]).json_name in given:
                inner = yield from _without_payload(given[field.json_name], field.shape, is_checked=True)
                given[field.json_name] = Raw(inner)
            return encode(given)
    value = text if is_checked else msgspec.json.decode(text, type=Raw)
    yield 0
    return {b"{": b"{}", b"[": b"[]"}.get(bytes(memoryview(value)[:1])) or bytes(value)


@functools.cache
def _raw_members(shape: Any) -> Any:
    return msgspec.defstruct("RawMembers", [(name, Raw, Raw()) for name in shape.__struct_encode_fields__])
