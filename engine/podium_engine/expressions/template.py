"""A JSON value whose strings may hold expressions: compiled once, resolved many times."""

from collections.abc import Callable, Mapping

from podium_engine.expressions.positions import Position, Stencil, strings_containing
from podium_engine.expressions.scope import Scope
from podium_engine.expressions.terms import Resolution, compile_string, roots_of
from podium_engine.model.payload import Json


class Template:
    __slots__ = ("_copied", "_stencil", "_terms", "has_secrets", "has_wildcards", "json_lists", "roots")

    roots: frozenset[str]
    """The first keys that the template's paths are known to read. A deep scan or a computed path may read others."""
    has_secrets: bool
    """Whether a result can hold a `SecretText`."""
    has_wildcards: bool
    """Whether a path may pass through a member without naming it, by a wildcard or a deep scan."""
    json_lists: tuple[Position, ...]
    """The positions of lists that a wildcard, a filter or a slice collects. Conductor prints those as JSON."""

    def __init__(self, value: Json) -> None:
        found = list(strings_containing("${", value))
        self._stencil = Stencil(value, (position for position, _ in found))
        self._terms = [compile_string(text) for _, text in found]
        # For each term that is the whole of a top-level member, and is a path such as `a.output.b`, its names.
        self._copied = [
            term.member_names if len(at) == 1 and len(term.member_names or ()) == 3 else None
            for (at, _), term in zip(found, self._terms, strict=True)
        ]
        self.roots = roots_of(self._terms)
        self.has_secrets = any(term.has_secrets for term in self._terms)
        self.has_wildcards = any("*" in text or ".." in text for _, text in found)
        self.json_lists = tuple(at for (at, _), term in zip(found, self._terms, strict=True) if term.collects)

    def resolve(
        self,
        scope: Scope,
        *,
        task_id: str | None = None,
        env: Mapping[str, str] | None = None,
        requires_env: bool = False,
        secrets: bool = False,
        open_large: Callable[[Json], Json] | None = None,
        copy: Callable[[str, str, str], Json] | None = None,
    ) -> Json:
        """Return the value with its expressions replaced. The outermost container is always a fresh one.

        Without a `task_id`, `${CPEWF_TASK_ID}` stays as written. `env` holds the process variables that
        definitions may see, under their full names. With `requires_env`, a `workflow.env.` value that is not
        there raises `MissingSetting`. With `secrets`, a string that holds secret references is a `SecretText`.
        Pass neither `env` nor `secrets` for a template that came from data.

        A scope whose data has large values needs `open_large`, which is applied to whatever is read from those.

        For a top-level member that is a path of three names, `copy` is asked first. It gives None to have it resolved.
        """
        resolution = Resolution(scope, task_id, env, requires_env, secrets, open_large)
        values = []
        for term, names in zip(self._terms, self._copied, strict=True):
            copied = copy(*names) if copy and names else None
            values.append(term.value(resolution) if copied is None else copied)
        return self._stencil.fill(values)


def member_names(written: Json) -> tuple[str, ...] | None:
    """Return the names in a string such as `${a.output.b}`, which is one path of member names and nothing else."""
    return compile_string(written).member_names if isinstance(written, str) and "${" in written else None


def compile_template(value: Json) -> Template:
    return Template(value)
