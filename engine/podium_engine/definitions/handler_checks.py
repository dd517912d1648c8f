"""What an event handler must satisfy to be registered."""

from collections.abc import Iterator

from podium_engine.definitions.checks import check_name
from podium_engine.definitions.schemes import Schemes
from podium_engine.model.errors import Violation
from podium_engine.model.handlers import EventHandler, StartWorkflowAction


def check_handler(handler: EventHandler, schemes: Schemes) -> Iterator[Violation]:
    yield from check_name("name", handler.name)
    yield from check_name("event", handler.event)
    name, _, destination = handler.event.partition(":")
    if handler.active and (advice := schemes.advice_to_replace(name)):
        yield Violation("event", f"cannot be a {name} event. {advice.removesuffix('.')}")
    elif handler.active and handler.event and (name not in schemes.event_names or not destination):
        yield Violation("event", f"must be {schemes.event_forms} to be active")
    elif handler.active and (scheme := schemes.get(name)) and (problem := scheme.destination_problem(destination)):
        yield Violation("event", f"names a {scheme.destination_kind} by something that {problem}")
    if not handler.actions:
        yield Violation("actions", "needs at least one action")
    for index, action in enumerate(handler.actions):
        path = f"actions[{index}].{action.action}"
        if action.details is None:
            yield Violation(path, f"is required in a {action.action} action")
        elif isinstance(action.details, StartWorkflowAction):
            yield from check_name(f"{path}.name", action.details.name)
