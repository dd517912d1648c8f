"""The compiled forms of one string and of the expressions in it.

Only an expression that is written literally in the template can name an environment variable or a secret. One that is
computed from inner expressions may be controlled by data, so it can read only the scope and the task id.
"""

from collections.abc import Callable, Iterable, Mapping

from podium_engine.expressions.braces import split_expressions, unescape
from podium_engine.expressions.limits import MAX_NESTING, MAX_PATH_LENGTH, Budget
from podium_engine.expressions.omitted_lists import refuse_omitted_list_at
from podium_engine.expressions.paths.evaluator import evaluate, evaluate_with
from podium_engine.expressions.paths.large_evaluator import LargeEvaluation
from podium_engine.expressions.paths.parser import parse_path_or_none
from podium_engine.expressions.paths.syntax import Indexes, Members, Path, nodes
from podium_engine.expressions.positions import value_at
from podium_engine.expressions.printing import printed
from podium_engine.expressions.scope import Scope
from podium_engine.expressions.settings import (
    ENV_PREFIX,
    ENV_VARIABLE,
    SECRET_PREFIX,
    SYSTEM_NAMES,
    TASK_ID,
    MissingSetting,
    read_setting,
)
from podium_engine.model.large import reading
from podium_engine.model.namespaces.current import api_path, prefixed
from podium_engine.model.payload import Json
from podium_engine.model.secret_text import SecretText, literal_text


class Resolution:
    """The state that a template's terms share during one call of `Template.resolve`."""

    __slots__ = ("budget", "env", "open_large", "requires_env", "scope", "secrets", "task_id")

    def __init__(
        self,
        scope: Scope,
        task_id: str | None,
        env: Mapping[str, str] | None,
        requires_env: bool,
        secrets: bool,
        open_large: Callable[[Json], Json] | None,
    ) -> None:
        self.open_large = open_large
        self.scope = scope
        self.task_id = task_id
        self.env = env
        self.requires_env = requires_env
        self.secrets = secrets
        self.budget = Budget()

    def printable(self, value: Json) -> Json:
        return self.open_large(reading.inlined(value)) if self.open_large else value


class Term:
    roots: frozenset[str] = frozenset()
    has_secrets = False
    # Whether its value is a list that JsonPath collects, which prints as JSON.
    collects = False
    # The member names of a term that is one path and has no other steps.
    member_names: tuple[str, ...] | None = None

    def value(self, resolution: Resolution) -> Json:
        raise NotImplementedError

    def text(self, resolution: Resolution) -> str:
        """Return the value as part of a longer string, charged to the budget."""
        return printed(resolution.printable(self.value(resolution)), resolution.budget)


def compile_string(text: str) -> Term:
    if isinstance(text, SecretText):
        return _Constant(text)
    parts = split_expressions(text)
    if len(parts) == 1:
        return _Constant(unescape(text))
    if len(parts) == 3 and not parts[0] and not parts[2]:
        return _compile_body(parts[1], 0)
    return _Interpolation(parts, 0)


def _compile_body(body: str, depth: int) -> Term:
    if depth >= MAX_NESTING or len(body) > MAX_PATH_LENGTH:
        return _Constant(None)
    parts = split_expressions(body)
    if len(parts) > 1:
        return _Computed(body, parts, depth + 1)
    if body.startswith(SECRET_PREFIX):
        return _Secret(body.removeprefix(SECRET_PREFIX))
    if body.startswith(ENV_PREFIX):
        return _EnvSetting(body.removeprefix(ENV_PREFIX))
    term = _compile_read(unescape(body))
    return term if "." in body else _BareName(body, term)


def _compile_read(body: str) -> Term:
    if not body.strip():
        return _Constant("")
    if body in SYSTEM_NAMES:
        return _TaskId() if body == TASK_ID else _Constant("${" + body + "}")
    path = parse_path_or_none(body)
    if path is None:
        return _Constant(None)
    position: list[str | int] = list(path.keys)
    for step in path.steps:
        match step:
            case Members((key,)) | Indexes((key,)):
                position.append(key)
            case _:
                return _Query(path)
    return _PlainPath(path.keys, tuple(position))


def roots_of(terms: Iterable[Term]) -> frozenset[str]:
    return frozenset(root for term in terms for root in term.roots)


class _Constant(Term):
    def __init__(self, constant: str | None) -> None:
        self._constant = constant
        self.has_secrets = isinstance(constant, SecretText)

    def value(self, resolution: Resolution) -> Json:
        return self._constant


class _PlainPath(Term):
    """A path of member names and single indexes only. Nearly every expression in practice is one."""

    def __init__(self, keys: tuple[str, ...], position: tuple[str | int, ...]) -> None:
        self._keys = keys
        self._position = position
        self.roots = frozenset(keys[:1])
        self.member_names = keys if position == keys else None

    def value(self, resolution: Resolution) -> Json:
        value, taken = resolution.scope.read(self._keys)
        if resolution.open_large:
            found = resolution.open_large(reading.value_at(value, self._position[taken:], resolution.open_large))
        else:
            found = value_at(value, self._position[taken:])
        if found is None:
            refuse_omitted_list_at(value, self._position[taken:])
        return found


class _Query(Term):
    def __init__(self, path: Path) -> None:
        self._path = path
        self.collects = not path.definite
        self.roots = frozenset(
            node.keys[0] for node in nodes(path) if isinstance(node, Path) and node.keys and not node.relative
        )

    def value(self, resolution: Resolution) -> Json:
        if resolution.open_large:
            evaluation = LargeEvaluation(resolution.scope, resolution.budget, resolution.open_large)
            return evaluate_with(evaluation, self._path)
        return evaluate(self._path, resolution.scope, resolution.budget)

    def text(self, resolution: Resolution) -> str:
        return printed(resolution.printable(self.value(resolution)), resolution.budget, json_lists=self.collects)


class _TaskId(Term):
    def value(self, resolution: Resolution) -> Json:
        return "${" + TASK_ID + "}" if resolution.task_id is None else resolution.task_id


class _BareName(Term):
    """An expression without dots. An environment variable of that name takes precedence over the path."""

    def __init__(self, name: str, otherwise: Term) -> None:
        self._name = name
        self._otherwise = otherwise
        self.roots = otherwise.roots

    def _effective_term(self, resolution: Resolution) -> Term:
        env = resolution.env
        if env is not None and self._name != TASK_ID and self._name in env:
            return _Constant(env[self._name])
        return self._otherwise

    def value(self, resolution: Resolution) -> Json:
        return self._effective_term(resolution).value(resolution)

    def text(self, resolution: Resolution) -> str:
        return self._effective_term(resolution).text(resolution)


class _EnvSetting(Term):
    def __init__(self, reference: str) -> None:
        self._reference = reference

    def value(self, resolution: Resolution) -> Json:
        if resolution.env is None:
            return None
        value = read_setting(ENV_VARIABLE + self._reference, resolution.env, resolution.budget)
        if value is not None or not resolution.requires_env:
            return value
        name, _, path = self._reference.partition(".")
        if ENV_VARIABLE + name in resolution.env:
            raise MissingSetting(f"The environment value {name} has no value at {path}.")
        raise MissingSetting(
            f"The environment value {name} is not set. "
            f"Store it with PUT {api_path()}/environment/{name}, or set {prefixed(ENV_VARIABLE + name)}."
        )

    def text(self, resolution: Resolution) -> str:
        return printed(self.value(resolution), resolution.budget, json_lists=True)


class _Secret(Term):
    has_secrets = True

    def __init__(self, reference: str) -> None:
        self.reference = reference

    def value(self, resolution: Resolution) -> Json:
        parts = ("", self.reference, "")
        return SecretText(parts) if resolution.secrets else literal_text(parts)


class _Interpolation(Term):
    def __init__(self, parts: list[str], depth: int) -> None:
        self._head = unescape(parts[0])
        terms = [_compile_body(body, depth) for body in parts[1::2]]
        self._rest = list(zip(terms, map(unescape, parts[2::2]), strict=True))
        self.roots = roots_of(terms)
        self.has_secrets = any(term.has_secrets for term in terms)

    def value(self, resolution: Resolution) -> Json:
        write = resolution.budget.write
        parts: list[str] = []
        pieces = [write(self._head)]
        for term, following in self._rest:
            if isinstance(term, _Secret):
                parts += "".join(pieces), term.reference
                pieces = []
            else:
                pieces.append(term.text(resolution))
            pieces.append(write(following))
        parts.append("".join(pieces))
        if len(parts) == 1:
            return parts[0]
        return SecretText(parts) if resolution.secrets else literal_text(parts)


class _Computed(Term):
    """An expression that is computed from inner expressions, such as `a.output.xs[${workflow.input.i}]`."""

    def __init__(self, body: str, parts: list[str], depth: int) -> None:
        self._written = "${" + body + "}"
        self._body = _Interpolation(parts, depth)
        self.roots = self._body.roots | _leading_root(parts[0])

    def _effective_term(self, resolution: Resolution) -> Term:
        body = self._body.value(resolution)
        if body.startswith(SECRET_PREFIX):
            return _Constant(self._written)
        if body.startswith(ENV_PREFIX):
            return _Constant(None)
        resolution.budget.spend(2 * min(len(body), MAX_PATH_LENGTH))
        return _compile_read(body)

    def value(self, resolution: Resolution) -> Json:
        return self._effective_term(resolution).value(resolution)

    def text(self, resolution: Resolution) -> str:
        return self._effective_term(resolution).text(resolution)


def _leading_root(head: str) -> frozenset[str]:
    """Return the first key of a path that starts with `head`, unless the text that follows could change it."""
    for end, character in enumerate(head[:500]):
        if character in ".[]":
            path = parse_path_or_none(head[: end + (character == "]")])
            if path is not None and path.keys:
                return frozenset(path.keys[:1])
    return frozenset()
