"""A definition's `indexedFields`: which are accepted, and the index rows that they give for a run."""

from collections.abc import Collection, Iterator

from podium_engine.definitions.masked_copies import REASON_KEYS, keys_of_written_copies
from podium_engine.model import indexing
from podium_engine.model.definitions import WorkflowDef
from podium_engine.model.errors import Violation
from podium_engine.model.indexing import FIELD_PATH, FieldValue, Part, Scalar
from podium_engine.model.large import reading
from podium_engine.model.large.pointers import LargeValue, is_large_array
from podium_engine.model.payload import Json, Payload
from podium_engine.model.wire import name_problem

MAX_FIELDS = 20
# For all the registered versions of a workflow together.
MAX_FIELDS_OF_WORKFLOW = 50
MAX_ROWS_PER_FIELD = 100

# By exact type, which leaves out a `SecretText`.
_NUMBER_TYPES = (int, float, bool)


def check_indexed_fields(definition: WorkflowDef) -> Iterator[Violation]:
    if not (fields := definition.indexed_fields):
        return
    if len(fields) > MAX_FIELDS:
        yield Violation("indexedFields", f"lists {len(fields)} fields; the limit is {MAX_FIELDS}. List fewer")
        return
    masked = definition.masked_fields
    copies = keys_of_written_copies(definition, masked) if masked else []
    for index, field in enumerate(fields):
        if problem := name_problem(field) or _path_problem(field) or _mask_problem(field, masked, copies):
            yield Violation(f"indexedFields[{index}]", problem)


def _path_problem(field: str) -> str | None:
    if FIELD_PATH.fullmatch(field):
        return None
    return (
        f"is {field!r}, which is not a path into the run's input or output. Write it like 'input.orderId' or "
        "'output.lines.sku', with letters, digits, _, -, $ and @ in the keys, and no positions in lists"
    )


def _mask_problem(field: str, masked: Collection[str], copies: Collection[str]) -> str | None:
    if (key := _hidden_key(field, [*masked, *copies])) is None:
        return None
    if key in masked:
        cause = "is in maskedFields"
    else:
        cause = "gets a copy of a masked value" if key in copies else "may quote a masked value"
    return f"is {field!r}, but {key!r} {cause}, and a masked field cannot be indexed. Index another field"


def _hidden_key(field: str, masked: Collection[str]) -> str | None:
    """Return the key for which a run with these masked keys hides the field's value, or may hide a part of it."""
    keys = field.split(".")[1:]
    if masked and keys[-1] in REASON_KEYS and keys[-1] not in masked:
        return keys[-1]
    return next((key for key in keys if key in masked), None)


def inline_fields(definition: WorkflowDef) -> Collection[str]:
    """Return the fields that a run indexes by its own definition. A registered one's are read live instead."""
    return definition.indexed_fields if definition.indexed_fields and definition.create_time is None else ()


def fields_in_part(part: Part, definition: WorkflowDef, registered: Collection[str]) -> list[str]:
    return [field for field in dict.fromkeys([*registered, *inline_fields(definition)]) if field.startswith(part)]


def index_rows(
    run_id: str, part: Part, payload: Payload, definition: WorkflowDef, registered: Collection[str]
) -> list[FieldValue]:
    """Return the rows for a run's input or output. `definition` is the run's own, with every key that it masks."""
    rows, source, inline = [], indexing.source_of(run_id, part), inline_fields(definition)
    for field in fields_in_part(part, definition, registered):
        workflow = None if field in inline else definition.name
        is_hidden = _hidden_key(field, definition.masked_fields) is not None
        values = [] if is_hidden else _values_at(payload, field.split(".")[1:])
        digests = [indexing.inline_digest(field, name) for name in (None, definition.name) if field in inline]
        if len(values) > MAX_ROWS_PER_FIELD:
            tokens = "\n" + indexing.token_lines(values)
            rows.append(FieldValue(source, run_id, workflow, indexing.long_list_digest(field), tokens))
        else:
            digests += (indexing.digest_of(field, token) for token in dict.fromkeys(indexing.tokens_of(values)))
        rows += (FieldValue(source, run_id, workflow, digest) for digest in digests)
    payload.forget_value()
    return rows


def _values_at(payload: Payload, keys: list[str]) -> list[Scalar]:
    """Return the strings, numbers and booleans at a path. A list anywhere on it stands for each of its members."""
    if not payload.holds_large_values:
        return _values_under([payload.value_with(keys[0])], keys)
    try:
        return _values_under(_large_nodes_at(payload.value, keys), [])
    except reading.Unreadable:
        return []


def _large_nodes_at(node: Json, keys: list[str]) -> list[Json]:
    if isinstance(node, list):
        return [found for each in node for found in _large_nodes_at(each, keys)]
    if is_large_array(node):
        return reading.search(node, ("indexed", *keys), lambda page: _large_nodes_at(page, keys))
    if keys:
        return [found for each in reading.member(node, keys[0]) for found in _large_nodes_at(each, keys[1:])]
    if isinstance(node, LargeValue):
        return [reading.inlined(node)] if len(node) <= indexing.MAX_VALUE_LENGTH else []
    return [] if isinstance(node, dict) else [node]


def _values_under(nodes: list[Json], keys: list[str]) -> list[Scalar]:
    for key in keys:
        nodes = _without_lists([node[key] for node in nodes if type(node) is dict and key in node])
    return [
        node if type(node) in (str, int) else indexing.comparable(node)
        for node in nodes
        if type(node) in _NUMBER_TYPES or (type(node) is str and len(node) <= indexing.MAX_VALUE_LENGTH)
    ]


def _without_lists(nodes: list[Json]) -> list[Json]:
    members: list[Json] = []
    while list in map(type, nodes):
        members += [node for node in nodes if type(node) is not list]
        nodes = [member for node in nodes if type(node) is list for member in node]
    return members + nodes
