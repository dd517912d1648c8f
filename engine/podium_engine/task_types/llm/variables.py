"""Filling `promptVariables` into the placeholders that the task's author wrote, and not into data."""

import re
from collections.abc import Callable

from podium_engine.plugin import Json, JsonObject, TaskFailed, written_parts
from podium_engine.task_types.llm.inputs import as_text

_PLACEHOLDER = re.compile(r"\$\{([^{}]{1,200})\}")
# A prompt that is one of these expressions, whole, is a template that the author has chosen to take from there.
_TEMPLATE_SOURCE = re.compile(r"workflow\.(input|env|secrets)\.[\w.-]+")
_PROMPTS = ("instructions", "prompt", "promptName")
_MAX_ADDED_LENGTH = 10 * 1024 * 1024


def with_variables(task_input: JsonObject, written: JsonObject | None) -> JsonObject:
    """`written` is the input with its expressions, or None if it is not known."""
    variables = task_input.get("promptVariables")
    if not (variables and isinstance(variables, dict)):
        return task_input
    values = {name: as_text(value) for name, value in variables.items() if value is not None}
    added = 0

    def value_of(found: re.Match[str]) -> str:
        nonlocal added
        text = values.get(found[1], found[0])
        if (added := added + len(text)) > _MAX_ADDED_LENGTH:
            raise TaskFailed(f"promptVariables add more than {_MAX_ADDED_LENGTH} characters.", is_terminal=True)
        return text

    def fill(text: str) -> str:
        return _PLACEHOLDER.sub(value_of, text)

    filled = dict(task_input)
    for name in filled.keys() & {*_PROMPTS, "userInput"}:
        filled[name] = _filled(name, filled[name], _member(written, name), fill, is_prompt=name in _PROMPTS)
    if isinstance(messages := filled.get("messages"), list):
        filled["messages"] = list(messages)
        for index, each in enumerate(messages):
            if isinstance(each, dict) and "message" in each:
                source = _member(_member(_member(written, "messages"), index), "message")
                text = _filled(
                    f"messages[{index}]", each["message"], source, fill, is_prompt=each.get("role") == "system"
                )
                filled["messages"][index] = each | {"message": text}
    return filled


def _member(written: Json, key: str | int) -> Json:
    """Return what was written for a member. That of an expression's value is the expression."""
    if isinstance(written, dict):
        return written.get(key)
    if isinstance(written, list):
        return written[key] if isinstance(key, int) and key < len(written) else None
    return written


def _filled(name: str, text: Json, written: Json, fill: Callable[[str], str], *, is_prompt: bool) -> Json:
    if not isinstance(text, str):
        return text
    if not isinstance(written, str):
        return fill(text) if is_prompt else text
    parts = written_parts(written)
    if len(parts) == 1 or (is_prompt and parts[::2] == ["", ""] and _TEMPLATE_SOURCE.fullmatch(parts[1])):
        return fill(text)
    literals = parts[::2]
    replacements = [fill(each) for each in literals]
    if replacements == literals:
        return text
    # Each literal lies between its earliest and its latest possible place. If those differ, data imitates it.
    earliest = _places(text, literals)
    from_end = _places(text[::-1], [each[::-1] for each in reversed(literals)])[::-1]
    pieces: list[str] = []
    done = 0
    for index, (literal, replacement) in enumerate(zip(literals, replacements, strict=True)):
        if literal != replacement:
            if not earliest or not from_end or earliest[index] != len(text) - from_end[index] - len(literal):
                reason = f"The placeholders in {name} cannot be told from the data that its expressions gave."
                raise TaskFailed(f"{reason} Pass that data in promptVariables too.", is_terminal=True)
            pieces += text[done : earliest[index]], replacement
            done = earliest[index] + len(literal)
    return "".join(pieces) + text[done:]


def _places(text: str, literals: list[str]) -> list[int]:
    """Return the earliest start of each literal, where the first begins the text and the last ends it, or nothing."""
    places, at = [0], len(literals[0])
    for literal in literals[1:-1]:
        if (found := text.find(literal, at)) < 0:
            return []
        places.append(found)
        at = found + len(literal)
    last = len(text) - len(literals[-1])
    return [*places, last] if last >= at and text.startswith(literals[0]) and text.endswith(literals[-1]) else []
