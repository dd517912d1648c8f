"""Amazon Bedrock: its Converse API, and the embedding models of Amazon and Cohere."""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import boto3
import msgspec
from botocore import exceptions
from botocore.config import Config
from msgspec import Meta, Struct

from podium_engine.plugin import JsonObject, TaskFailed, in_thread
from podium_engine.task_types.llm import failures
from podium_engine.task_types.llm.answers import CONTENT_FILTER, MAX_TOKENS, STOP, TOOL_CALLS, Answer, Call
from podium_engine.task_types.llm.clients import Embedding, claude, present
from podium_engine.task_types.llm.conversation import Conversation
from podium_engine.task_types.llm.inputs import Completion, Count
from podium_engine.task_types.llm.providers import Endpoint

T = TypeVar("T")

_FINISH_REASONS = {
    "end_turn": STOP,
    "tool_use": TOOL_CALLS,
    "model_context_window_exceeded": MAX_TOKENS,
    **dict.fromkeys(("content_filtered", "guardrail_intervened", "refusal"), CONTENT_FILTER),
}
_BAD_CREDENTIALS = re.compile("UnrecognizedClient|InvalidSignature|IncompleteSignature|ExpiredToken")
_CHECK_CREDENTIALS = "Check the server's AWS credentials, or AWS_BEARER_TOKEN_BEDROCK."


class _ToolUse(Struct, rename="camel"):
    tool_use_id: str
    name: str
    input: Any = None


class _Text(Struct):
    text: str = ""


class _Reasoning(Struct, rename="camel"):
    reasoning_text: _Text = msgspec.field(default_factory=_Text)


class _Block(Struct, rename="camel"):
    text: str = ""
    tool_use: _ToolUse | None = None
    reasoning_content: _Reasoning | None = None


class _Message(Struct):
    content: list[_Block] = []


class _Output(Struct):
    message: _Message = msgspec.field(default_factory=_Message)


class _Usage(Struct, rename="camel"):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0


class _Response(Struct, rename="camel"):
    output: _Output
    stop_reason: str
    usage: _Usage


class _TitanEmbedding(Struct, rename="camel"):
    embedding: list[float]
    input_text_token_count: Count = 0


class _ByType(Struct):
    vectors: Annotated[list[list[float]], Meta(min_length=1)] = msgspec.field(name="float")


class _CohereEmbedding(Struct):
    embeddings: Annotated[list[list[float]], Meta(min_length=1)] | _ByType


class Bedrock:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client: Any = self._new_client()

    def _new_client(self) -> Any:
        retries: Any = {"mode": "standard", "total_max_attempts": 1}
        config = Config(
            connect_timeout=failures.CONNECT_SECONDS,
            read_timeout=failures.ANSWER_SECONDS,
            retries=retries,
            max_pool_connections=64,
        )
        session: Any = boto3.Session(region_name=self._endpoint.region)
        return session.client("bedrock-runtime", endpoint_url=self._endpoint.url or None, config=config)

    async def complete(self, request: Completion, conversation: Conversation) -> Answer:
        body = _body(request, conversation)
        given = await self._call(lambda client: client.converse(**body))
        response = failures.read(self._endpoint, given, _Response)
        blocks, usage = response.output.message.content, response.usage
        return Answer(
            texts=["".join(block.text for block in blocks)],
            calls=[Call(use.tool_use_id, use.name, use.input) for block in blocks if (use := block.tool_use)],
            finish_reason=_FINISH_REASONS.get(response.stop_reason, response.stop_reason.upper()),
            prompt_tokens=usage.input_tokens + usage.cache_read_input_tokens + usage.cache_write_input_tokens,
            completion_tokens=usage.output_tokens,
            response_id=given["ResponseMetadata"].get("RequestId"),
            reasoning="\n\n".join(each.reasoning_text.text for block in blocks if (each := block.reasoning_content)),
        )

    async def embed(self, model: str, text: str, dimensions: int | None) -> Embedding:
        if is_cohere := "cohere." in model:
            size = None if "-v3" in model else dimensions
            body = present(texts=[text], input_type="search_document", truncate="NONE", output_dimension=size)
        else:
            body = present(inputText=text, dimensions=None if model.endswith("-v1") else dimensions)

        def invoke(client: Any) -> tuple[bytes, str]:
            response = client.invoke_model(
                modelId=model, body=msgspec.json.encode(body), contentType="application/json"
            )
            headers = response["ResponseMetadata"]["HTTPHeaders"]
            return response["body"].read(), headers.get("x-amzn-bedrock-input-token-count", "")

        content, tokens = await self._call(invoke)
        if not is_cohere:
            titan = failures.read(self._endpoint, content, _TitanEmbedding)
            return Embedding(titan.embedding, titan.input_text_token_count)
        found = failures.read(self._endpoint, content, _CohereEmbedding).embeddings
        return Embedding((found if isinstance(found, list) else found.vectors)[0], int(tokens or 0))

    async def close(self) -> None:
        if self._client:
            self._client.close()

    async def _call(self, operation: Callable[[Any], T]) -> T:
        def perform() -> T:
            client = self._client = self._client or self._new_client()
            return operation(client)

        try:
            return await in_thread(perform)
        except exceptions.ClientError as error:
            raise self._refusal(error.response) from None
        except exceptions.ReadTimeoutError:
            raise failures.timed_out(self._endpoint) from None
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
            exceptions.CredentialRetrievalError,
        ) as error:
            raise failures.unreachable(self._endpoint, error) from error
        except exceptions.NoCredentialsError:
            raise self._bad_credentials("There are no credentials for Bedrock.") from None
        except exceptions.BotoCoreError as error:
            raise TaskFailed(f"Bedrock could not be called: {error}", is_terminal=True) from None

    def _refusal(self, response: Any) -> Exception:
        code, metadata = response["Error"].get("Code") or "", response["ResponseMetadata"]
        if _BAD_CREDENTIALS.match(code):
            # The text may quote the signed request, with its session token.
            return self._bad_credentials(f"Bedrock refuses the credentials with {code}.")
        said = f"{code}: {response['Error'].get('Message')}"
        if code == "AccessDeniedException":
            return TaskFailed(f"Bedrock answered {said} {_CHECK_CREDENTIALS}", is_terminal=True)
        if code in ("ModelTimeoutException", "ModelErrorException"):
            return TaskFailed(f"Bedrock answered {said}")
        return failures.of_status(self._endpoint, metadata["HTTPStatusCode"], metadata["HTTPHeaders"], said)

    def _bad_credentials(self, reason: str) -> Exception:
        # A client never reads the credentials file again.
        self._client = None
        return TaskFailed(f"{reason} {_CHECK_CREDENTIALS}", is_terminal=True)


open_client = Bedrock


def _body(request: Completion, conversation: Conversation) -> JsonObject:
    request.refuse(
        "Bedrock's Converse API",
        *("frequencyPenalty", "presencePenalty", "maxResults"),
        *("webSearch", "codeInterpreter", "fileSearchVectorStoreIds", "previousResponseId"),
    )
    is_claude = "claude" in request.model
    if not is_claude:
        request.refuse("A model on Bedrock other than Claude", "topK", "thinkingTokenLimit", "reasoningEffort")
    thinks = request.thinking_token_limit > 0
    sampling = {} if thinks else present(temperature=request.temperature, topP=request.top_p)
    own = claude.thinking(request, conversation) | present(top_k=None if thinks else request.top_k)
    tools = [present(name=t.name, description=t.description, inputSchema={"json": t.parameters}) for t in request.tools]
    return present(
        modelId=request.model,
        system=[{"text": conversation.system}] if conversation.system else None,
        messages=_messages(conversation, has_tools=bool(tools)),
        inferenceConfig=present(maxTokens=request.max_tokens, stopSequences=request.stop_words, **sampling),
        toolConfig=present(tools=[{"toolSpec": each} for each in tools]),
        additionalModelRequestFields=own,
    )


def _messages(conversation: Conversation, *, has_tools: bool) -> list[JsonObject]:
    messages: list[JsonObject] = []

    def add(role: str, block: JsonObject) -> None:
        # The roles must alternate.
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"].append(block)

    for turn in conversation.turns:
        if turn.text.strip():
            add(turn.role, {"text": turn.text})
        # The API refuses the blocks of a tool in a request that offers none.
        for use in turn.uses:
            call = {"toolUse": {"toolUseId": use.id, "name": use.name, "input": use.arguments}}
            add("assistant", call if has_tools else {"text": msgspec.json.encode(call).decode()})
        for use in turn.uses:
            result = {"toolResult": {"toolUseId": use.id, "content": [{"text": use.result}]}}
            add("user", result if has_tools else {"text": f"The result of {use.name}: {use.result}"})
    return messages
