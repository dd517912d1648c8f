"""Finding the keys under which masked values are copied, so that those keys are masked too."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate

from ahocorasick_rs import BytesAhoCorasick

from podium_engine.expressions.braces import split_expressions
from podium_engine.model.definitions import WorkflowDef, walk
from podium_engine.model.payload import Json, to_text, with_members_decoded

# Text under these keys may quote a masked value: the engine copies reasons there, into a failure workflow's input and
# into the output of a script or an HTTP task that has failed, and a catch list passes one on to its TERMINATE.
REASON_KEYS = ("reason", "reasonForIncompletion", "terminationReason", "error", "response")

# A shorter value could appear under other keys by chance.
MIN_COPY_LENGTH = 6
# A long value is recognised by its beginning, so that it is not held whole.
PREFIX_LENGTH = 200
_PATH_SEPARATOR = re.compile(r"""[.\[\]'"(){}$,]+""")
# Where a SWITCH or a DECISION stores the value that it chose by.
_CASE_KEYS = ("case", "selectedCase", "evaluationResult", "caseOutput")


class Texts:
    """The strings and numbers outside the masked keys of some payloads, ready to be searched in one pass."""

    def __init__(self, payloads: Iterable[Json], keys: Collection[str]) -> None:
        scalars = dict.fromkeys(
            (key, text.encode())
            for key, text, is_masked in scalars_in(payloads, keys)
            if not is_masked and len(text) >= MIN_COPY_LENGTH
        )
        self.keys = tuple(key for key, _ in scalars)
        # UTF-8 never has this byte, so no match spans two texts.
        self.joined = b"\xff".join(text for _, text in scalars)
        self._ends = list(accumulate(len(text) + 1 for _, text in scalars))

    def keys_holding(self, values: BytesAhoCorasick) -> list[str]:
        starts = (start for _, start, _ in values.find_matches_as_indexes(self.joined))
        return list(dict.fromkeys(self.keys[bisect_right(self._ends, start)] for start in starts))


def matcher_of(values: Iterable[str]) -> BytesAhoCorasick:
    return BytesAhoCorasick([value.encode() for value in values])


def masked_values(payloads: Iterable[Json], keys: Collection[str]) -> set[str]:
    """Return the beginning of each masked value that is long enough to look for."""
    scalars = scalars_in(payloads, keys)
    return {text[:PREFIX_LENGTH] for _, text, is_masked in scalars if is_masked and len(text) >= MIN_COPY_LENGTH}


def written_copies(definition: WorkflowDef) -> set[tuple[str, str]]:
    """Return each key whose value comes from expressions, with each member that those expressions name."""
    return {(key, member) for key, members in _reads(definition) for member in members if member != key}


def keys_of_written_copies(
    definition: WorkflowDef, keys: Collection[str], former_copies: Iterable[tuple[str, str]] = ()
) -> list[str]:
    """Return the further keys whose expressions read a masked key, directly or through another such key."""
    reads = [*_reads(definition), *((key, {member}) for key, member in former_copies)]
    masked = dict.fromkeys(keys)
    while more := [key for key, members in reads if key not in masked and not members.isdisjoint(masked)]:
        masked |= dict.fromkeys(more)
    return [key for key in masked if key not in keys]


def keys_of_copies(sources: Iterable[Json], copies: Iterable[Json], keys: Collection[str]) -> list[str]:
    """Return the further keys under which `copies` hold a value that is masked in `sources`, alone or inside text."""
    values = masked_values(sources, keys)
    return Texts(copies, keys).keys_holding(matcher_of(values)) if values else []


def _reads(definition: WorkflowDef) -> Iterator[tuple[str, set[str]]]:
    """Yield each key whose value comes from expressions, with the members that those expressions name."""
    templates = [definition.output_parameters]
    for _, task in walk(definition.tasks):
        templates += task.input_parameters, task.task_definition.input_template if task.task_definition else {}
        if task.type == "DO_WHILE":
            templates.append({"loopItem": [task.items, task.input_parameters.get("_items")]})
        elif task.type == "FOR_EACH":
            yield "loopItem", {"items"}
        elif task.type in ("SWITCH", "DECISION"):
            yield from ((key, {task.case_value_param or task.expression or ""}) for key in _CASE_KEYS)
    for key, text, _ in scalars_in(templates, ()):
        for body in split_expressions(text)[1::2] if "${" in text else ():
            # The first two segments name a task or the workflow, and its input or output.
            yield key, set(_PATH_SEPARATOR.split(body.lstrip("$.['"))[2:])


def scalars_in(payloads: Iterable[Json], keys: Collection[str]) -> Iterator[tuple[str, str, bool]]:
    """Yield each string and number as text, with its nearest key and whether any key above it is masked."""
    pending = [("", with_members_decoded(payload), False) for payload in payloads if isinstance(payload, dict)]
    while pending:
        key, node, is_masked = pending.pop()
        if isinstance(node, dict):
            pending += (
                (str(name), child, is_masked or name in keys)
                for name, child in reversed(node.items())
                # Skip reasons: masking hides the values that a reason quotes, and leaves the rest of it visible.
                if name in keys or not (name in REASON_KEYS and isinstance(child, str))
            )
        elif isinstance(node, list):
            pending += ((key, child, is_masked) for child in reversed(node))
        elif node is not None and not isinstance(node, bool):
            yield key, node if isinstance(node, str) else to_text(node), is_masked
