"""What each route touches, which decides whether a caller with limits may call it. `auth/limits.py` has the checks.

A route that is not listed touches its whole namespace, and is refused to a caller who is limited to some workflows or
task types.
"""

from enum import Enum, auto


class Reach(Enum):
    NAMESPACE = auto()
    # Every namespace, or the server's own settings.
    SERVER = auto()
    # Only what belongs to the caller, so the address without a namespace serves a caller of any.
    CALLER = auto()
    # The route applies the limits itself: in its query, to each item of its body, or by the command that it submits.
    NARROWED = auto()
    # The first variable of the path names one of these.
    RUN = auto()
    TREE = auto()
    TASK = auto()
    FILES_OF_RUN = auto()
    WORKFLOW = auto()
    TASK_TYPE = auto()
    SCHEDULE = auto()
    # A queue that the route changes, for the tasks of every workflow.
    QUEUE = auto()
    # The first variable is a run. The decider checks the type of the task that the command turns out to be for.
    TASK_IN_RUN = auto()
    # The first variable is a run or a workflow, and the types of the tasks that the route reaches are not known yet.
    ANY_TASK_IN_RUN = auto()
    ANY_TASK_IN_WORKFLOW = auto()
    # The run that the parameter `workflowId` names.
    RUN_IN_QUERY = auto()
    # The body holds these.
    WORKFLOW_DEFINITIONS = auto()
    TASK_DEFINITIONS = auto()
    SCHEDULE_DEFINITION = auto()
    APPLIED_DEFINITIONS = auto()
    APPLIED_FILES = auto()


SERVER_PATHS = ("/api/podium/namespaces", "/api/admin/config")

# Each line has comma-separated methods, followed by paths.
ROUTES = {
    Reach.CALLER: """
        GET /api/podium/me /api/version /metrics /actuator/prometheus
        GET /api/podium/namespaces /api/podium/namespaces/{name}
        """,
    Reach.NARROWED: """
        POST /api/workflow /api/tasks /api/tasks/update-v2
        GET /api/tasks/poll/{type} /api/tasks/poll/batch/{type}
        GET /api/workflow/search /api/workflow/search-v2 /api/workflow/search-by-tasks /api/workflow/search-by-tasks-v2
        GET /api/tasks/search /api/tasks/search-v2 /api/podium/indexed-fields /api/admin/task/{type}
        GET /api/podium/run-counts /api/podium/open-runs /api/podium/human-tasks
        POST /api/workflow/correlated/batch /api/workflow/bulk/search
        PUT /api/workflow/bulk/pause /api/workflow/bulk/resume /api/scheduler/bulk/pause /api/scheduler/bulk/resume
        POST /api/workflow/bulk/retry /api/workflow/bulk/restart /api/workflow/bulk/terminate
        DELETE /api/workflow/bulk/remove /api/workflow/bulk/terminate-remove
        GET /api/podium/bulk-jobs /api/podium/bulk-jobs/{id} /api/podium/bulk-jobs/{id}/results
        POST /api/podium/bulk-jobs /api/podium/bulk-jobs/preview /api/podium/bulk-jobs/{id}/cancel
        GET /api/metadata/workflow /api/metadata/workflow/latest-versions /api/metadata/workflow/names
        GET /api/metadata/workflow/names-and-versions /api/metadata/taskdefs
        GET /api/tasks/queue/size /api/tasks/queue/all /api/tasks/queue/all/verbose /api/podium/queues
        GET /api/tasks/queue/polldata /api/tasks/queue/polldata/all /api/podium/paused-queues
        GET,POST /api/tasks/queue/sizes /api/podium/keys
        PUT /api/podium/keys/{id}/groups
        DELETE /api/podium/keys/{id}
        GET /api/scheduler/schedules /api/scheduler/schedules/search /api/scheduler/search/executions
        GET /api/scheduler/nextFewSchedules /api/podium/schedules
        GET /api/workflow/externalstoragelocation /api/workflow/external-storage-location
        GET /api/tasks/externalstoragelocation /api/tasks/external-storage-location
        POST /api/files /api/queue/update/{id}/task/{taskId}/{status}
        """,
    Reach.RUN: """
        GET,DELETE /api/workflow/{id}
        GET /api/workflow/{id}/status /api/workflow/{id}/tasks /api/podium/workflows/{id}/tokens
        GET /api/podium/workflows/{id}/explain /api/podium/workflows/{id}/outline /api/podium/workflows/{id}/history
        GET /api/podium/workflows/{id}/kept-replies
        PUT /api/workflow/{id}/pause /api/workflow/{id}/resume /api/workflow/{id}/skiptask/{ref}
        PUT /api/workflow/decide/{id} /api/podium/workflows/{id}/token-budget
        POST /api/workflow/{id}/retry /api/workflow/{id}/restart /api/workflow/{id}/rerun /api/workflow/{id}/upgrade
        POST /api/podium/workflows/{id}/retry /api/podium/workflows/{id}/rerun /api/podium/workflows/{id}/restart
        POST /api/workflow/{id}/resetcallbacks /api/workflow/{id}/variables /api/workflow/{id}/messages
        POST /api/admin/sweep/requeue/{id} /api/admin/consistency/verifyAndRepair/{id}
        DELETE /api/workflow/{id}/remove /api/workflow/{id}/terminate-remove /api/podium/files/{id}/{fileId}
        """,
    Reach.TREE: """
        GET /api/podium/workflows/{id}/tree
        POST /api/podium/workflows/{id}/terminate-tree
        """,
    Reach.TASK: """
        GET /api/tasks/{id} /api/podium/tasks/{id}/items /api/podium/tasks/{id}/tokens /api/podium/human-tasks/{id}
        GET,POST /api/tasks/{id}/log
        POST /api/podium/human-tasks/{id}/answer
        """,
    Reach.FILES_OF_RUN: """
        GET /api/podium/workflows/{id}/files /api/files/{id}/{fileId} /api/files/{id}/{fileId}/download-url
        GET /api/files/{id}/{fileId}/upload-url /api/files/{id}/{fileId}/multipart/{uploadId}/part/{number}
        POST /api/files/{id}/{fileId}/upload-complete /api/files/{id}/{fileId}/multipart
        POST /api/files/{id}/{fileId}/multipart/{uploadId}/complete
        DELETE /api/files/{id}/{fileId}/multipart/{uploadId}
        """,
    Reach.WORKFLOW: """
        POST /api/workflow/{name} /api/workflow/{name}/correlated
        GET /api/workflow/running/{name} /api/workflow/{name}/correlated/{correlationId}
        GET /api/metadata/workflow/{name} /api/metadata/workflow/{name}/versions /api/podium/workflow-definitions/{name}
        GET,POST,PUT,DELETE /api/metadata/workflow/{name}/tags
        DELETE /api/metadata/workflow/{name}/{version}
        """,
    Reach.TASK_TYPE: """
        GET,DELETE /api/metadata/taskdefs/{name}
        GET,POST,PUT,DELETE /api/metadata/task/{name}/tags
        """,
    Reach.SCHEDULE: """
        GET,DELETE /api/scheduler/schedules/{name}
        GET,PUT /api/scheduler/schedules/{name}/pause /api/scheduler/schedules/{name}/resume
        GET,POST,PUT,DELETE /api/scheduler/schedules/{name}/tags
        GET /api/podium/schedules/{name} /api/podium/schedules/{name}/definition
        POST /api/podium/schedules/{name}/run /api/podium/schedules/{name}/backfill
        DELETE /api/podium/schedules/{name}/queue
        """,
    Reach.QUEUE: """
        POST /api/tasks/queue/requeue/{type}
        PUT /api/podium/queues/{type}/pause /api/podium/queues/{type}/resume
        DELETE /api/podium/queues/{type}
        """,
    Reach.TASK_IN_RUN: """
        POST /api/tasks/{id}/{ref}/{status} /api/tasks/{id}/{status}/signal
        POST /api/podium/workflows/{id}/tasks/{taskId}/end
        """,
    Reach.ANY_TASK_IN_RUN: """
        POST /api/tasks/{id}/{ref}/{status}/sync /api/tasks/{id}/{status}/signal/sync /api/workflow/{id}/state
        POST /api/queue/update/{id}/{ref}/{status}
        """,
    Reach.ANY_TASK_IN_WORKFLOW: "POST /api/workflow/execute/{name}/{version}",
    Reach.RUN_IN_QUERY: "GET /api/podium/messages /api/podium/dead-letters",
    Reach.WORKFLOW_DEFINITIONS: """
        POST,PUT /api/metadata/workflow
        POST /api/metadata/workflow/validate
        """,
    Reach.TASK_DEFINITIONS: """
        POST,PUT /api/metadata/taskdefs
        POST /api/podium/task-definitions/validate
        """,
    Reach.SCHEDULE_DEFINITION: "POST /api/scheduler/schedules",
    Reach.APPLIED_DEFINITIONS: "POST /api/podium/definitions/compare /api/podium/definitions/apply",
    Reach.APPLIED_FILES: "POST /api/podium/definitions/compare-files /api/podium/definitions/apply-files",
}
