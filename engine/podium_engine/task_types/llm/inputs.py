"""The input of a completion, checked. As in Conductor, numbers may be written as text, and null means the default."""

from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct

from podium_engine.plugin import Json, JsonObject, TaskFailed

T = TypeVar("T")
Role: TypeAlias = Literal["user", "assistant", "system", "tool_call", "tool"]
Name: TypeAlias = Annotated[str, Meta(min_length=1)]
Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**31)]
_Number: TypeAlias = Annotated[float, Meta(ge=-1000, le=1000)]

DEFAULT_MAX_TOKENS = 8192


class ToolCall(Struct, rename="camel"):
    name: Name
    task_reference_name: str | None = None
    input_parameters: dict[str, Any] | None = None
    output: Any = None


class Message(Struct, rename="camel"):
    role: Role
    message: Any = None
    media: list[Any] | None = None
    tool_calls: list[ToolCall] | None = None


class Tool(Struct, rename="camel"):
    name: Name
    type: str | None = None
    description: str | None = None
    input_schema: dict[str, Any] | None = None
    integration_names: dict[str, Any] | None = None

    @property
    def parameters(self) -> JsonObject:
        return self.input_schema or {"type": "object", "properties": {}}

    def declared(self, name: str) -> Json:
        """Return the schema of one argument, or None."""
        properties = self.parameters.get("properties")
        return properties.get(name) if isinstance(properties, dict) else None


class Completion(Struct, rename="camel", kw_only=True):
    llm_provider: Name
    model: Name
    instructions: Any = None
    messages: list[Message] = []
    user_input: Any = None
    prompt: Any = None
    prompt_name: Any = None
    history: bool | None = None
    prompt_variables: dict[str, Any] = {}
    participants: dict[str, Role] = {}
    previous_response_id: str = ""
    tools: list[Tool] = []
    json_output: bool = False
    input_schema: dict[str, Any] = {}
    output_schema: dict[str, Any] = {}
    output_mime_type: Literal["", "text/plain", "application/json"] = ""
    max_tokens: Count = 0
    max_results: Annotated[int, Meta(ge=0, le=128)] = 1
    stop_words: list[str] = []
    temperature: _Number | None = None
    top_p: _Number | None = None
    top_k: Count | None = None
    frequency_penalty: _Number | None = None
    presence_penalty: _Number | None = None
    thinking_token_limit: Count = 0
    reasoning_effort: str = ""
    reasoning_summary: str = ""
    web_search: bool = False
    google_search_retrieval: bool = False
    code_interpreter: bool = False
    file_search_vector_store_ids: list[str] = []
    voice: str = ""

    def __post_init__(self) -> None:
        # Conductor has no store of prompts, and takes the name as the text.
        self.prompt = self.prompt_name or self.prompt
        # Thinking counts towards the limit.
        self.max_tokens = self.max_tokens or DEFAULT_MAX_TOKENS + self.thinking_token_limit
        self.web_search |= self.google_search_retrieval
        self.json_output |= bool(self.output_schema) or self.output_mime_type == "application/json"
        if self.voice or any(each.media for each in self.messages):
            raise ValueError("Podium sends and receives only text, so it takes no voice and no media")
        if len({tool.name for tool in self.tools}) < len(self.tools):
            raise ValueError("Two tools have the same name")
        self.input_schema = _schema_in(self.input_schema, "inputSchema")
        self.output_schema = _schema_in(self.output_schema, "outputSchema")

    def refuse(self, api: str, *names: str) -> None:
        """Fail if any of these inputs, which the API has no place for, asks for something."""
        given = msgspec.to_builtins(self) | {"maxResults": self.max_results > 1}
        if found := [name for name in names if given[name]]:
            raise TaskFailed(f"{api} does not take {', '.join(found)}. Remove that from the input.", is_terminal=True)


def _schema_in(given: JsonObject, name: str) -> JsonObject:
    """Take the JSON Schema out of one of Conductor's schema definitions. A bare JSON Schema is accepted too."""
    if isinstance(data := given.get("data"), dict) and given.get("type") in (None, "JSON"):
        return data
    if given.keys() & {"name", "data", "externalRef"} or given.get("type") in ("JSON", "AVRO", "PROTOBUF"):
        raise ValueError(f"{name} must have the type JSON, and the JSON Schema itself in its data")
    return given


def parsed(task_input: JsonObject, shape: type[T]) -> T:
    try:
        given = {name: value for name, value in task_input.items() if value is not None and value != ""}
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        raise TaskFailed(f"The input is invalid: {str(error).replace('`$.', '`')}.", is_terminal=True) from None


def as_text(value: Json) -> str:
    """An expression may give an object where a text is wanted, such as an earlier answer in JSON."""
    return "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()
