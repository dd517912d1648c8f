"""The providers that `llmProvider` can name. Addresses and keys come only from the server's variables."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import urlsplit

from podium_engine.plugin import Requires, TaskFailed, current_variables, variable_name

OPENAI_URL = "https://api.openai.com/v1"
_OLLAMA_PORT = 11434


class _Provider(NamedTuple):
    # The module in `clients` that speaks its API.
    client: str
    key_variables: tuple[str, ...]
    url_variable: str
    # Without one, the provider is a server of the team's own, which OPENAI_BASE_URL may also name.
    default_url: str = ""


def _like_openai(prefix: str, default_url: str = "", *other_keys: str) -> _Provider:
    return _Provider("openai", (f"{prefix}_API_KEY", *other_keys), f"{prefix}_BASE_URL", default_url)


_PROVIDERS = {
    "openai": _like_openai("OPENAI", OPENAI_URL),
    "anthropic": _Provider(
        "anthropic", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "ANTHROPIC_BASE_URL", "https://api.anthropic.com"
    ),
    "bedrock": _Provider("bedrock", ("AWS_BEARER_TOKEN_BEDROCK",), "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
    "google_gemini": _Provider(
        "gemini", ("GEMINI_API_KEY",), "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"
    ),
    "azure_openai": _Provider("openai", ("AZURE_OPENAI_API_KEY",), "AZURE_OPENAI_ENDPOINT"),
    "ollama": _Provider("openai", ("OLLAMA_API_KEY",), "OLLAMA_HOST"),
    "vllm": _like_openai("VLLM"),
    "llama_cpp": _like_openai("LLAMA_CPP"),
    "litellm": _like_openai("LITELLM"),
    "mistral": _like_openai("MISTRAL", "https://api.mistral.ai/v1"),
    "grok": _like_openai("XAI", "https://api.x.ai/v1", "GROK_API_KEY"),
    "perplexity": _like_openai("PERPLEXITY", "https://api.perplexity.ai"),
    "huggingface": _like_openai("HUGGINGFACE", "https://router.huggingface.co/v1"),
}
_ALIASES = {
    "gemini": "google_gemini",
    "vertex_ai": "google_gemini",
    "azure": "azure_openai",
    "llama.cpp": "llama_cpp",
    "llamacpp": "llama_cpp",
}
# AWS credentials alone do not turn Bedrock on, since a server may have them only for SQS or S3.
_BEDROCK_REGION = "PODIUM_BEDROCK_REGION"
# By library, the variables that it reads itself, each with its header. One with no header lists several.
_HEADER_VARIABLES = {
    "openai": {
        "OPENAI_ORG_ID": "OpenAI-Organization",
        "OPENAI_PROJECT_ID": "OpenAI-Project",
        "OPENAI_CUSTOM_HEADERS": "",
    },
    "anthropic": {"ANTHROPIC_CUSTOM_HEADERS": ""},
}

NAMES = tuple(_PROVIDERS)
KEY_VARIABLES = (
    *(name for each in _PROVIDERS.values() for name in (*each.key_variables, each.url_variable)),
    *("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
)


def _enabling_variables(name: str) -> tuple[str, ...]:
    """Return the variables of which any one configures the provider."""
    provider = _PROVIDERS[name]
    if name == "bedrock":
        return _BEDROCK_REGION, *provider.key_variables, provider.url_variable
    return (*provider.key_variables, provider.url_variable) if provider.default_url else (provider.url_variable,)


class _AnyProvider(Requires):
    def advice(self) -> str | None:
        """Name only the commonest variables."""
        variables = current_variables()
        if any(variables.get(name) for each in _PROVIDERS for name in _enabling_variables(each)):
            return Requires(modules=self.modules, extra=self.extra).advice()
        return super().advice()


REQUIRES = _AnyProvider(
    modules=("openai", "anthropic"),
    extra="ai",
    variables=("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", _BEDROCK_REGION),
)


@dataclass(frozen=True)
class Endpoint:
    provider: str
    client: str
    url: str = field(repr=False)
    url_variable: str
    key: str = field(repr=False)
    key_variable: str
    # For Bedrock only.
    region: str = ""
    # The headers that a library takes from the process's variables, if those are another provider's or namespace's.
    foreign_headers: tuple[str, ...] = ()


def endpoint_of(given: str, environment: Mapping[str, str]) -> Endpoint:
    """Raise `TaskFailed`, with the variables to set, if this server cannot call the provider."""
    name = _ALIASES.get(given.lower(), given.lower())
    if not (provider := _PROVIDERS.get(name)):
        advice = f"For another that has OpenAI's API, use openai and set {variable_name('OPENAI_BASE_URL')}."
        raise TaskFailed(f"The provider {given[:100]!r} is not one of {', '.join(NAMES)}. {advice}", is_terminal=True)
    if not any(environment.get(each) for each in _enabling_variables(name)):
        shared = environment.get("OPENAI_BASE_URL", "")
        if provider.client == "openai" and not provider.default_url and shared and not shared.startswith(OPENAI_URL):
            return replace(endpoint_of("openai", environment), provider=name)
        variables = " or ".join(map(variable_name, _enabling_variables(name)))
        reason = f"The provider {name} is not configured on this server. Set {variables}, and restart the server."
        raise TaskFailed(reason, is_terminal=True)
    key_variable = next(filter(environment.get, provider.key_variables), provider.key_variables[0])
    key = environment.get(key_variable, "").strip()
    url = environment.get(provider.url_variable, "").strip().rstrip("/") or provider.default_url
    region = ""
    if name == "bedrock":
        regions = map(environment.get, (_BEDROCK_REGION, "AWS_REGION", "AWS_DEFAULT_REGION"))
        region = next(filter(None, regions), "us-east-1")
    else:
        url = _base_url(name, url, variable_name(provider.url_variable))
    # An HTTP client would refuse the header, and quote it in its error.
    if not (key.isascii() and key.isprintable()):
        raise TaskFailed(f"{variable_name(key_variable)} has a character that no key has.", is_terminal=True)
    return Endpoint(
        name,
        provider.client,
        url,
        provider.url_variable,
        key,
        key_variable,
        region,
        tuple(_foreign_headers(name, environment)),
    )


def _foreign_headers(name: str, environment: Mapping[str, str]) -> Iterator[str]:
    library = _PROVIDERS[name].client
    for variable, header in _HEADER_VARIABLES.get(library, {}).items():
        if (value := os.environ.get(variable)) and (name != library or environment.get(variable) != value):
            yield from filter(
                None, [header] if header else (each.partition(":")[0].strip() for each in value.splitlines())
            )


def _base_url(name: str, url: str, variable: str) -> str:
    try:
        if name == "ollama" and "://" not in url:
            url = f"http://{url}" if urlsplit(f"//{url}").port else f"http://{url}:{_OLLAMA_PORT}"
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise TaskFailed(f"{variable} is not an http or https URL.", is_terminal=True)
    if name == "azure_openai":
        return f"{url.removesuffix('/v1').removesuffix('/openai')}/openai/v1"
    return f"{url.removesuffix('/v1')}/v1" if name == "ollama" else url


def peer_of(provider: object) -> str | None:
    """Return the address that a call to the provider goes to."""
    try:
        endpoint = endpoint_of(str(provider), current_variables())
    except TaskFailed:
        return None
    return endpoint.url or f"https://bedrock-runtime.{endpoint.region}.amazonaws.com"
