"""SEND_SMS: posts a text message to the gateway at SMS_GATEWAY_URL."""

import os

from podium_engine.plugin import JobContext, JsonObject, Requires, TaskFailed, TaskSpec, TryLater, added_type, note


async def send(task_input: JsonObject, context: JobContext) -> JsonObject:
    from aiohttp import ClientConnectorError

    url, token = context.environment["SMS_GATEWAY_URL"], context.environment.get("SMS_GATEWAY_TOKEN", "")
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": context.task_id}
    message = {"to": task_input["to"], "text": task_input["text"]}
    session = await context.http()
    try:
        async with session.post(url, json=message, headers=headers) as response:
            if response.status in (429, 503):
                raise TryLater(f"The gateway gave {response.status}.", retry_after=response.headers.get("Retry-After"))
            if not response.ok:
                raise TaskFailed(f"The gateway gave {response.status}.", is_terminal=response.status < 500)
            return {"messageId": (await response.json())["id"]}
    except ClientConnectorError:
        raise TryLater("The gateway cannot be reached.") from None


SEND_SMS = added_type(
    TaskSpec(
        "SEND_SMS",
        "Sends a text message.",
        inputs={"to": note("The phone number."), "text": note("The message.")},
        required_inputs=("to", "text"),
        has_fixed_input=True,
        outputs=("messageId",),
        has_fixed_output=True,
    ),
    send,
    requires=Requires(variables=("SMS_GATEWAY_URL",)),
    secret_variables=("SMS_GATEWAY_TOKEN",),
    peer=lambda _: os.environ["SMS_GATEWAY_URL"],
    timeout_seconds=30,
)
