"""A run's kept replies in pages, with its masked fields hidden."""

from msgspec import Raw

from podium_engine.decider.messages.replies import Arrival
from podium_engine.features.kept_replies import queries
from podium_engine.features.kept_replies.model import KeptReply, KeptReplyPage
from podium_engine.features.runs.queries import header
from podium_engine.features.runs.reader import Reader, Reads
from podium_engine.model.errors import no_such_workflow
from podium_engine.model.payload import Payload
from podium_engine.model.records import is_id
from podium_engine.runtime.plans import Plans
from podium_engine.views.masking import Mask, holds_reason
from podium_engine.views.message_secrets import read_message

# A page ends with the reply that takes its stored size past this.
_MAX_PAGE_BYTES = 1024 * 1024
_MAX_OUTPUT_LENGTH = 100_000


class KeptReplies:
    def __init__(self, reads: Reads, plans: Plans) -> None:
        self._reads = reads
        self._plans = plans

    async def page(self, run_id: str, start: int, size: int) -> KeptReplyPage:
        async def read(reader: Reader) -> KeptReplyPage:
            if not (is_id(run_id) and (run := await header(reader.connection, run_id))):
                raise no_such_workflow(run_id)
            plan = await self._plans.one(reader.connection, run.snapshot_hash)
            ids, shown, loaded = await queries.ids(reader.connection, run_id), list[KeptReply](), 0
            for id in ids[start : start + size]:
                body = await queries.body(reader.connection, id)
                reader.count(len(body))
                shown.append(await _view(reader, read_message(body, Arrival), Mask(plan.definition.masked_fields)))
                await reader.pause()
                if (loaded := loaded + len(body)) > _MAX_PAGE_BYTES:
                    break
            end = start + len(shown)
            return KeptReplyPage(len(ids), shown, end if end < len(ids) else None)

        return await self._reads.run(read)


async def _view(reader: Reader, arrival: Arrival, mask: Mask) -> KeptReply:
    reply, origin = arrival.reply, arrival.reply.origin
    view = KeptReply(
        task_reference_name=reply.ref,
        status=reply.status,
        source="api" if origin.answer else origin.source,
        handler=origin.handler,
        receive_time=arrival.received_at,
        expire_time=arrival.expires_at,
    )
    output = Payload.of(reply.output)
    # A reason may quote any masked value of the run, and finding those would mean reading every task.
    if len(output.column) <= _MAX_OUTPUT_LENGTH and not (mask and holds_reason(output)):
        view.output = Raw(await reader.compute(mask.hiding_json(output.shown.encode())))
    return view
