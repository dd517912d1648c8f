"""The build's workers. A commit is built once, so change `after` in input.json to see another build."""

from typing import Any

from conductor.client.http.models.task import Task

from .trigger import start_by_push


def compile_commit(task: Task) -> dict[str, Any]:
    project = task.input_data["repository"].rpartition("/")[2]
    return {"artifact": f"{project}-{task.input_data['commit'][:7]}.tar.gz"}


def run_suite(task: Task) -> dict[str, Any]:
    return {"passed": {"unit": 412, "integration": 37}[task.input_data["suite"]]}


def publish_artifact(task: Task) -> dict[str, Any]:
    return {"location": f"releases/{task.input_data['artifact']}"}


WORKERS = {"compile_commit": compile_commit, "run_suite": run_suite, "publish_artifact": publish_artifact}
START = start_by_push
