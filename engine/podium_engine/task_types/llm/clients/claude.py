"""The settings of Claude models, which are the same through Anthropic and through Bedrock."""

import re

from podium_engine.plugin import JsonObject
from podium_engine.task_types.llm.clients import present
from podium_engine.task_types.llm.clients.openai_chat import effort
from podium_engine.task_types.llm.conversation import Conversation
from podium_engine.task_types.llm.inputs import Completion

# The models up to 4.5, and Sonnet 4.6, take a number of tokens to think for. Later ones take only an effort.
_TAKES_BUDGET = re.compile(r"claude-(3|(sonnet|haiku)-4|opus-4(-[0-5]\b|-20|$))")


def thinking(request: Completion, conversation: Conversation) -> JsonObject:
    if not request.thinking_token_limit:
        return present(output_config=present(effort=request.reasoning_effort))
    if "claude" in request.model and not _TAKES_BUDGET.search(request.model):
        shown = present(display="summarized" if request.reasoning_summary else None)
        return {"thinking": {"type": "adaptive", **shown}, "output_config": {"effort": effort(request)}}
    # After a tool's result these models want their signed thinking back, for which Conductor's messages have no place.
    budget = None if conversation.turns[-1].uses else {"type": "enabled", "budget_tokens": request.thinking_token_limit}
    return present(thinking=budget, output_config=present(effort=request.reasoning_effort))
