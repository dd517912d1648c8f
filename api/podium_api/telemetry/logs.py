"""The two log formats, and the lines that let an operator follow a run.

A run's lines hold ids, names and statuses. A reason is left out, since a worker may have put anything in it.
"""

import json
import logging
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from podium_engine.model.events import Event, RunEvent, TaskEvent
from podium_engine.model.namespaces import DEFAULT_NAMESPACE
from podium_engine.model.namespaces.current import current_namespace

log = logging.getLogger(__name__)

# The fields that callers may pass as `extra`.
_FIELDS = ("workflow_id", "workflow", "task_id", "task", "status")
# Characters that could end a line, move a terminal's cursor or reverse the direction of the text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LEVEL_OF_ENDING = {"COMPLETED": logging.DEBUG, "TERMINATED": logging.INFO}


def configure(log_format: Literal["text", "json"], level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if log_format == "json" else TextLines())
    own_level = logging.getLevelNamesMapping()[level.upper()]
    # Libraries log only warnings and above. At lower levels boto3 would log requests with bodies and signatures.
    logging.basicConfig(level=max(own_level, logging.WARNING), handlers=[handler])
    logging.captureWarnings(True)
    for package in ("podium_api", "podium_cli", "podium_engine"):
        logging.getLogger(package).setLevel(own_level)


class TextLines(logging.Formatter):
    """Only an entry's first line begins in the first column, so that logged text cannot forge an entry."""

    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{_time(record)} {record.levelname} {record.getMessage()}"]
        if (run_id := getattr(record, "workflow_id", None)) and run_id not in lines[0]:
            lines[0] += f" (workflow {run_id})"
        if (namespace := current_namespace.get()) not in (None, DEFAULT_NAMESPACE):
            lines[0] += f" (namespace {namespace})"
        if record.exc_info:
            lines += [f"  | {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line) for line in lines)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "namespace": current_namespace.get(),
            **{name: getattr(record, name, None) for name in _FIELDS},
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in entry.items() if value is not None}, default=str)


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def log_events(events: Iterable[Event]) -> None:
    is_debugging = log.isEnabledFor(logging.DEBUG)
    for event in events:
        if isinstance(event, TaskEvent):
            if is_debugging and event.status != event.previous:
                _log_task(event)
        elif event.kind == "ended":
            _log_ending(event)
        elif is_debugging and event.kind == "started":
            fields = {"workflow_id": event.run_id, "workflow": event.name, "status": "RUNNING"}
            log.debug("Workflow %s (%r) has started", event.run_id, event.name, extra=fields)


def _log_task(event: TaskEvent) -> None:
    fields = {"workflow_id": event.run_id, "task_id": event.task_id, "task": event.name, "status": event.status}
    log.debug("Workflow %s: task %s (%r) is %s", event.run_id, event.task_id, event.name, event.status, extra=fields)


def _log_ending(event: RunEvent) -> None:
    level = _LEVEL_OF_ENDING.get(event.status, logging.WARNING)
    if log.isEnabledFor(level):
        run_id, task_id = event.run_id, event.failed_task_id
        fields = {"workflow_id": run_id, "workflow": event.name, "status": event.status, "task_id": task_id}
        where = f" at task {task_id}" if task_id else ""
        log.log(level, "Workflow %s (%r) has ended as %s%s", run_id, event.name, event.status, where, extra=fields)
