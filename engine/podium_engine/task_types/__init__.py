"""The task types, with a module or a package for each. `definitions.registry` loads them.

In a package, `spec` has the `TaskSpec`, `rules` the decider's `Operator`, `lint` the `TaskLinter`, `explain` the
`TaskExplainer` and `job` the `JobHandler`. Only the spec is required. A type that just makes a call needs none of the
other parts: see `added`.
"""

# Each is `module:attribute` in this package, and names a `TaskType`. Editors offer them in this order.
REGISTERED = (
    "worker:SIMPLE",
    "http:HTTP",
    "http_poll:HTTP_POLL",
    "control_flow:SWITCH",
    "control_flow:FORK_JOIN",
    "control_flow:JOIN",
    "control_flow:FORK_JOIN_DYNAMIC",
    "control_flow:DO_WHILE",
    "control_flow:FOR_EACH",
    "control_flow:TRY_CATCH",
    "control_flow:SUB_WORKFLOW",
    "start_workflow:START_WORKFLOW",
    "wait:WAIT",
    "human:HUMAN",
    "event:EVENT",
    "scripts:INLINE",
    "scripts:JSON_JQ_TRANSFORM",
    "set_variable:SET_VARIABLE",
    "control_flow:TERMINATE",
    "worker:DYNAMIC",
    "control_flow:EXCLUSIVE_JOIN",
    "pull_messages:PULL_WORKFLOW_MESSAGES",
    "kafka_publish:KAFKA_PUBLISH",
    "llm:LLM_CHAT_COMPLETE",
    "llm:LLM_TEXT_COMPLETE",
    "llm:LLM_GENERATE_EMBEDDINGS",
    "mcp:LIST_MCP_TOOLS",
    "mcp:CALL_MCP_TOOL",
    "vectors:LLM_INDEX_TEXT",
    "vectors:LLM_STORE_EMBEDDINGS",
    "vectors:LLM_SEARCH_INDEX",
    "vectors:LLM_SEARCH_EMBEDDINGS",
    "vectors:LLM_GET_EMBEDDINGS",
    "jdbc:JDBC",
    "pdf:GENERATE_PDF",
    "noop:NOOP",
    "control_flow:DECISION",
    "scripts:LAMBDA",
)
