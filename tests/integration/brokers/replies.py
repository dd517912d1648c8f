"""Replies, and a workflow that shows whether each was applied once and in order."""

import json

from tests.support.definitions import loop, wait, workflow


def reply(run_id, ref, **output):
    return json.dumps({"externalId": json.dumps({"workflowId": run_id, "taskRefName": ref}), **output}).encode()


def counting(iterations):
    """Each reply ends one iteration. Identical replies are allowed, so that only its id can reveal a repeat."""
    return workflow(loop(iterations, wait("count", allowIdenticalReplies=True)), name="counting")


def counts_in(run):
    return [task["outputData"]["n"] for task in run["tasks"] if "n" in task["outputData"]]
