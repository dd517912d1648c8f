"""Running a worker of the official Python SDK, which converts its arguments and its result, without its polling."""

import functools
from collections.abc import Callable
from typing import Any

from conductor.client.configuration.configuration import Configuration
from conductor.client.context.task_context import TaskInProgress, _clear_task_context, _set_task_context
from conductor.client.http.api_client import ApiClient
from conductor.client.http.models import TaskResult
from conductor.client.worker.exception import NonRetryableException
from conductor.client.worker.worker import Worker as SdkWorker

from podium_engine.model.payload import JsonObject
from podium_pytest.workers import Invoke, Worker


@functools.cache
def _client() -> Any:
    """Only for converting values. With CONDUCTOR_AUTH_KEY set, a client would ask a server for a token."""
    configuration = Configuration()
    configuration.authentication_settings = None
    return ApiClient(configuration)


def of_function(function: Callable[..., Any]) -> Worker:
    def work(task: JsonObject, invoke: Invoke) -> JsonObject:
        # The SDK reads the signature through this wrapper, and never sees a coroutine.
        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            return invoke(function, *arguments, **keywords)

        worker = SdkWorker(task["taskType"], call)
        worker.api_client = _client()
        return _execute(worker.execute, task)

    return work


def of_worker(worker: Any) -> Worker:
    if type(worker) is SdkWorker:
        return of_function(worker.execute_function)
    return lambda task, invoke: _execute(functools.partial(invoke, worker.execute), task)


def _execute(execute: Callable[[Any], Any], given: JsonObject) -> JsonObject:
    task, from_context = _client().deserialize_class(given, "Task"), TaskResult()
    _set_task_context(task, from_context)
    try:
        returned = execute(task)
    except NonRetryableException as error:
        return {"status": "FAILED_WITH_TERMINAL_ERROR", "reasonForIncompletion": str(error)}
    except Exception as error:
        return {"status": "FAILED", "reasonForIncompletion": str(error)}
    finally:
        _clear_task_context()
    if isinstance(returned, TaskInProgress):
        seconds = returned.callback_after_seconds
        returned = TaskResult(status="IN_PROGRESS", callback_after_seconds=seconds, output_data=returned.output)
    returned.logs = [*(returned.logs or ()), *(from_context.logs or ())]
    returned.callback_after_seconds = returned.callback_after_seconds or from_context.callback_after_seconds
    if returned.reason_for_incompletion is not None:
        returned.reason_for_incompletion = str(returned.reason_for_incompletion)
    result: JsonObject = _client().sanitize_for_serialization(returned)
    return result
