"""Calling users' worker functions. Those of the Python SDK are called by the SDK's own code."""

import inspect
import sys
from collections.abc import Awaitable, Callable, Iterator
from types import ModuleType
from typing import Any, TypeAlias

import msgspec

from podium_engine.model.payload import JsonObject
from podium_engine.plugin import TaskFailed

# Calls a function with these arguments, awaits its result if need be, and reports any exception before raising it.
Invoke: TypeAlias = Callable[..., Any]
# From a task as a poll returns it, to the fields of its result.
Worker: TypeAlias = Callable[[JsonObject, Invoke], JsonObject]


def workers_in(source: object) -> Iterator[tuple[str, Worker]]:
    """Yield the task name and the worker of a function, of an SDK's `Worker`, or of a module's `@worker_task`s."""
    if isinstance(source, ModuleType):
        if not (found := [each for each in vars(source).values() if _decorated_name(each)]):
            raise ValueError(f"The module {source.__name__} has no @worker_task function. Name its functions instead.")
        for each in found:
            yield from workers_in(each)
    elif _is_sdk_worker(source):
        worker: Any = source
        yield worker.get_task_definition_name(), worker_of(source)
    elif name := _decorated_name(source) or getattr(source, "__name__", None):
        yield name, worker_of(source)
    else:
        raise TypeError(f"{source!r} has no name. Give it as a keyword argument, under its task's name.")


def worker_of(source: Any) -> Worker:
    if not (callable(source) or _is_sdk_worker(source)):
        raise TypeError(f"A worker must be a function, and not {source!r}.")
    if not (_is_sdk_worker(source) or _decorated_name(source) or _has_sdk_types(source)):
        return lambda task, invoke: _call_plain(source, task, invoke)
    from podium_pytest import sdk_workers

    if _is_sdk_worker(source):
        return sdk_workers.of_worker(source)
    return sdk_workers.of_function(source.__wrapped__ if _decorated_name(source) else source)


def _has_sdk_types(function: Callable[..., Any]) -> bool:
    """Whether its annotations name a class of the SDK, such as `Task`."""
    return "conductor.client." in str(inspect.signature(function))


def _is_sdk_worker(source: object) -> bool:
    interface = sys.modules.get("conductor.client.worker.worker_interface")
    return interface is not None and isinstance(source, interface.WorkerInterface)


def _decorated_name(source: object) -> str | None:
    """Return the name that `@worker_task` gave. The SDK's registry keeps only the last function of each name."""
    if inspect.isfunction(source) and source.__globals__.get("__name__") == "conductor.client.worker.worker_task":
        name: str | None = inspect.getclosurevars(source).nonlocals.get("task_definition_name")
        return name
    return None


def _call_plain(function: Callable[..., Any], task: JsonObject, invoke: Invoke) -> JsonObject:
    """Pass arguments as the SDK does: by name, with the default or else None for an input that is absent."""
    given = task.get("inputData") or {}
    arguments: JsonObject = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments |= given
        elif parameter.kind is not parameter.VAR_POSITIONAL and (name in given or parameter.default is parameter.empty):
            arguments[name] = given.get(name)
    try:
        returned = invoke(function, **arguments)
    except TaskFailed as failure:
        status = "FAILED_WITH_TERMINAL_ERROR" if failure.is_terminal else "FAILED"
        return {"status": status, "reasonForIncompletion": str(failure), "outputData": failure.output or {}}
    except Exception as error:
        is_terminal = any(each.__name__ == "NonRetryableException" for each in type(error).__mro__)
        status = "FAILED_WITH_TERMINAL_ERROR" if is_terminal else "FAILED"
        return {"status": status, "reasonForIncompletion": str(error) or type(error).__name__}
    try:
        output = msgspec.json.decode(msgspec.json.encode(returned))
    except TypeError as error:
        raise TypeError(f"The worker for {task['taskType']} returned something that is not JSON: {error}") from None
    return {"status": "COMPLETED", "outputData": output if isinstance(output, dict) else {"result": output}}


async def awaited(result: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """Return the value or the exception. A SystemExit, raised in a task, would stop the server's event loop."""
    try:
        return await result, None
    except BaseException as error:
        return None, error
