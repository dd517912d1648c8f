"""Places a subject in a container by textual substitution. Nothing here knows how an engine behaves."""

from typing import Any

from tests.conformance.definitions import Json

SHARED_KEYS = ("start", "taskDefs", "workflows")


def nest(subject: Json, container: Json) -> Json:
    """The scenario that `container` describes, with its slots filled from `subject`."""
    scenario = _fill(container, subject)
    for key in SHARED_KEYS:
        if key in subject:
            scenario[key] = {**subject[key], **scenario.get(key, {})}
    return scenario


def _fill(node: Any, subject: Json) -> Any:
    if isinstance(node, list):
        filled = []
        for item in node:
            value = _fill(item, subject)
            filled.extend(value if _is_slot(item) else [value])
        return filled
    if _is_slot(node):
        value = _with_suffix(subject.get(node["slot"], []), node.get("suffix", ""))
        return [{**step, "in": node["in"]} for step in value] if "in" in node else value
    if isinstance(node, dict):
        return {key: _fill(value, subject) for key, value in node.items()}
    return node


def _is_slot(node: Any) -> bool:
    return isinstance(node, dict) and "slot" in node


def _with_suffix(node: Any, suffix: str) -> Any:
    if isinstance(node, str):
        return node.replace("@", suffix)
    if isinstance(node, list):
        return [_with_suffix(item, suffix) for item in node]
    if isinstance(node, dict):
        return {_with_suffix(key, suffix): _with_suffix(value, suffix) for key, value in node.items()}
    return node
