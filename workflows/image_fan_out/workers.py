"""The thumbnail worker. It works out each size and name, and leaves out the pixels so as to need no image library."""

from pathlib import PurePosixPath
from typing import Any

from conductor.client.http.models.task import Task
from conductor.client.http.models.task_result import TaskResult
from conductor.client.http.models.task_result_status import TaskResultStatus

_FORMATS = (".jpg", ".jpeg", ".png", ".webp")


def make_thumbnail(task: Task) -> dict[str, Any] | TaskResult:
    image = task.input_data
    source = PurePosixPath(image["file"])
    if source.suffix.lower() not in _FORMATS:
        failure = task.to_task_result(TaskResultStatus.FAILED_WITH_TERMINAL_ERROR)
        failure.reason_for_incompletion = f"{source} is not one of {', '.join(_FORMATS)}."
        return failure
    scale = min(1, image["longestEdge"] / max(image["width"], image["height"]))
    width, height = (max(1, round(image[edge] * scale)) for edge in ("width", "height"))
    return {
        # The fork adds __index to each child's input.
        "index": image["__index"],
        "source": image["file"],
        "thumbnail": {"file": f"thumbnails/{source.stem}.webp", "width": width, "height": height},
    }


WORKERS = {"make_thumbnail": make_thumbnail}
