"""Tasks that wait for an answer from outside, with exactly what to send."""

import json
from urllib.parse import quote

from podium_engine.model.explanations import NextCall, NextMessage, Reason
from podium_engine.model.records import Task
from podium_engine.runtime.explaining.scene import Finding, Scene
from podium_engine.runtime.explaining.wording import ago, as_sentence, counted, sentences
from podium_engine.store import messages

# The kinds of task that can be under way with no job and no time to end.
AWAITED = {
    "HUMAN": "waits for a person to complete it.",
    "WAIT": "waits for a message.",
    "EVENT": "has published its message and, being asyncComplete, waits for an answer.",
    "HTTP": "has made its call and, being asyncComplete, waits for an answer.",
}


def completing(scene: Scene, task: Task, purpose: str) -> NextCall:
    return scene.call(purpose, "POST", f"/tasks/{scene.run.id}/{quote(task.name, safe='')}/COMPLETED", "{}")


def awaited(scene: Scene, task: Task) -> Finding:
    timeout, due_time = scene.timeout(task)
    is_human = task.kind == "HUMAN"
    return Finding(
        "AWAITING_HUMAN" if is_human else "AWAITING_MESSAGE",
        "action",
        sentences(AWAITED[task.kind], timeout),
        "wait for a person" if is_human else "wait for a message",
        due_time,
        completing(scene, task, "To complete it, with the body as its output"),
        _reply(scene, task),
    )


def pulled(scene: Scene, task: Task) -> Finding:
    timeout, due_time = scene.timeout(task)
    text = sentences("waits for a message to be pushed to this run.", timeout)
    call = scene.call("To push one", "POST", f"/workflow/{scene.run.id}/messages", "{}")
    return Finding("AWAITING_MESSAGE", "action", text, "wait for a message", due_time, call)


async def dead_letters(scene: Scene) -> list[Reason]:
    """The answer that a run waits for may have come already, and been refused."""
    total, letters = await messages.dead(scene.connection, {"execution_id": scene.run.id}, 0, 1)
    if not letters:
        return []
    letter, why = letters[0], as_sentence(await scene.quote(letters[0].reason))
    text = (
        f"This run has {counted(total, 'dead letter')}, which may hold the answer that it waits for. The newest, "
        f"{letter.id}, was set aside {ago(letter.created_at, scene.now)}: {why} Correct and replay it, or discard it."
    )
    return [scene.reason(Finding("DEAD_LETTER", "problem", text))]


def _reply(scene: Scene, task: Task) -> NextMessage | None:
    surroundings = scene.inquiry.surroundings
    is_a_wait = task.kind == "WAIT" or scene.step(task).task.async_complete
    if not (queues := surroundings.reply_queues) or (surroundings.replies_end_only_waits and not is_a_wait):
        return None
    # Escaped to ASCII, since SQS refuses some characters that a reference may have.
    body = json.dumps({"externalId": json.dumps({"workflowId": scene.run.id, "taskRefName": task.name})})
    return NextMessage(queues["COMPLETED"], queues["FAILED"], body)
