"""The inbox of a run that has ended. It is kept for a retry, unless the run has completed."""

from podium_engine.decider.message_secrets import redacted_origin, redactor_of
from podium_engine.decider.run import Run
from podium_engine.model.messages import Origin
from podium_engine.model.payload import decode, to_text


def give_up_on_inbox(run: Run) -> None:
    if run.execution.status != "COMPLETED" or not run.progress.unpulled_messages:
        return
    redactor = redactor_of(run.world.secrets)
    for item in list(run.kept("message")):
        message = decode(item.body)
        origin = Origin("api:messages", message["id"], to_text(message["payload"]), inbox_of=run.execution.id)
        run.record(redacted_origin(origin, redactor), "DEAD_LETTER", "The workflow completed without pulling it.")
        run.drop_kept(item)
    run.progress.unpulled_messages = 0
