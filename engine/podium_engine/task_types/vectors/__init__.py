"""The tasks that store and search vectors. They take Conductor's inputs and give its outputs.

`inputs` checks a task's input, `locations` finds the store that it names, `tasks` has the functions, and `stores` has a
module for each kind of store.
"""

from functools import partial

from podium_engine.plugin import (
    JsonObject,
    Requires,
    TaskSpec,
    added_type,
    current_variables,
    is_on_postgres,
    note,
)
from podium_engine.task_types.llm import providers
from podium_engine.task_types.vectors import locations


class _Store(Requires):
    def advice(self) -> str | None:
        if is_on_postgres() and not locations.are_configured(current_variables()):
            return Requires(modules=self.modules, extra=self.extra, variables=(locations.VARIABLES,)).advice()
        return super().advice()


class _StoreAndProvider(_Store):
    def advice(self) -> str | None:
        return providers.REQUIRES.advice() or super().advice()


_PLACE = {
    "vectorDB": note("The name of a store that the server's variables configure.", examples=[locations.DEFAULT]),
    "namespace": note("With index, names a set of vectors."),
    "index": note("With namespace, names a set of vectors."),
}
_MODEL = {
    "embeddingModelProvider": note("The provider of the embedding model.", examples=list(providers.NAMES)),
    "embeddingModel": note("The embedding model. An index takes the vectors of one model."),
}
_IGNORED = note("Has no effect.")
_COMMON = {
    **_PLACE,
    **_MODEL,
    "dimensions": note("The vector's length."),
    **dict.fromkeys(("llmProvider", "model", "integrationName", "integrationNames"), _IGNORED),
}
_METADATA = {"metadata": note("An object that searches return with each match.")}
_EMBEDDINGS = {"embeddings": note("The vector, as a list of numbers.")}
_SEARCH = {
    **_COMMON,
    "maxResults": note("The most matches. The default is 1."),
    "llmMaxResults": note("The same as maxResults."),
    "metadata": note("Is refused, since a search has no filter."),
}
_TOKENS = ("tokenUsed", "promptTokens", "completionTokens")
_EXAMPLE_MODEL = {"embeddingModelProvider": "openai", "embeddingModel": "text-embedding-3-small"}


def _skeleton(**inputs: object) -> JsonObject:
    return {"inputParameters": {"vectorDB": locations.DEFAULT, "namespace": "docs", "index": "articles", **inputs}}


_spec = partial(TaskSpec, has_fixed_input=True, has_fixed_output=True)
_with_vector = partial(
    added_type,
    requires=_Store(modules=("numpy", "openai"), extra="ai"),
    secret_variables=(locations.VARIABLES,),
    peer=locations.peer_of,
    at_once=16,
)
# These name no peer. They call both a provider and a store, and an outage of one must not open the other's circuit.
_with_text = partial(
    added_type,
    requires=_StoreAndProvider(modules=("numpy",), extra="ai"),
    secret_variables=(locations.VARIABLES, *providers.KEY_VARIABLES),
    at_once=16,
)

LLM_INDEX_TEXT = _with_text(
    _spec(
        "LLM_INDEX_TEXT",
        "Embeds a document and stores it, in place of any with the same id.",
        inputs={
            **_COMMON,
            "docId": note("The document's id."),
            "text": note("The document."),
            **_METADATA,
            "chunkSize": note("The most characters in a chunk. The default is 12000."),
            "chunkOverlap": note("The characters that a chunk repeats from the one before."),
            "url": note("Has no effect: nothing is fetched."),
            "mediaType": _IGNORED,
        },
        required_inputs=("vectorDB", "index", *_MODEL, "docId", "text"),
        outputs=_TOKENS,
        skeleton=_skeleton(**_EXAMPLE_MODEL, docId="first", text="Hello"),
    ),
    f"{__name__}.tasks:index_text",
    timeout_seconds=3600,
)
LLM_STORE_EMBEDDINGS = _with_vector(
    _spec(
        "LLM_STORE_EMBEDDINGS",
        "Stores a vector, in place of any with the same id.",
        inputs={
            **_COMMON,
            **_EMBEDDINGS,
            "id": note("The vector's id."),
            "docId": note("The same as id."),
            **_METADATA,
        },
        required_inputs=(*_PLACE, "embeddings"),
        outputs=("result",),
        skeleton=_skeleton(id="first", embeddings=[0.6, 0.8]),
    ),
    f"{__name__}.tasks:store_embeddings",
)
LLM_SEARCH_INDEX = _with_text(
    _spec(
        "LLM_SEARCH_INDEX",
        "Finds the stored texts that are nearest in meaning to a query.",
        inputs={**_SEARCH, "query": note("The text to search for.")},
        required_inputs=(*_PLACE, *_MODEL, "query"),
        outputs=("result", *_TOKENS),
        data_output="result",
        skeleton=_skeleton(**_EXAMPLE_MODEL, query="Hello", maxResults=3),
    ),
    f"{__name__}.tasks:search_index",
    timeout_seconds=900,
)
LLM_SEARCH_EMBEDDINGS = _with_vector(
    _spec(
        "LLM_SEARCH_EMBEDDINGS",
        "Finds the stored vectors that are nearest to a vector.",
        inputs={**_SEARCH, **_EMBEDDINGS, "query": _IGNORED},
        required_inputs=(*_PLACE, "embeddings"),
        outputs=("result",),
        data_output="result",
        skeleton=_skeleton(embeddings=[0.6, 0.8], maxResults=3),
    ),
    f"{__name__}.tasks:search_embeddings",
)
LLM_GET_EMBEDDINGS = _with_vector(
    _spec(
        "LLM_GET_EMBEDDINGS",
        "Reads a stored vector by its id. Given embeddings, it searches as LLM_SEARCH_EMBEDDINGS does.",
        inputs={**_SEARCH, **_EMBEDDINGS, "query": _IGNORED, "docId": note("The id of the vector to read.")},
        required_inputs=tuple(_PLACE),
        outputs=("result",),
        data_output="result",
        skeleton=_skeleton(docId="first"),
    ),
    f"{__name__}.tasks:get_embeddings",
)
