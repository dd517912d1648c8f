"""Postgres URLs as people paste them."""

import logging
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode, urlsplit

from podium_engine.model.errors import CannotStart

log = logging.getLogger(__name__)

# Options of libpq and of other drivers that turn up in pasted URLs. asyncpg would send them as server settings.
_FOREIGN_OPTIONS = ("channel_binding", "connect_timeout", "gssencmode", "keepalives")
_OWN_OPTIONS = ("pgbouncer", "prepared_statements", "schema", "currentSchema", "search_path")
# In libpq's `options`, a backslash keeps the next character from ending the word.
_PATH_IN_OPTIONS = re.compile(r"(?:^|\s)(?:-c\s*|--)search[_-]path=((?:\\.|\S)*)")
_FIRST_ON_PATH = re.compile(r'\s*(?:"((?:[^"]|"")*)"|([^\s,"]+))\s*(?:,|$)')
_MAX_NAME_BYTES = 63
_MALFORMED = "The Postgres URL is malformed. Percent-encode any [ ] @ / ? # in the password."


@dataclass(frozen=True)
class PostgresUrl:
    dsn: str = field(repr=False)
    # Safe to show.
    address: str
    names_a_pooler: bool
    # Whether prepared statements outlive a transaction. If not given, they do unless there is a pooler.
    prepared_statements: bool | None
    # The schema that it names for Podium's tables, and the search path that it sets.
    schema: str | None
    search_path: str | None

    @classmethod
    def parse(cls, url: str) -> "PostgresUrl":
        try:
            parts = urlsplit(url.strip())
        except ValueError:
            raise CannotStart(_MALFORMED) from None
        # With one of those characters in it, part of a password would pass for the address, and be shown.
        rest = parts.path + parts.fragment + (parts.query if parts.netloc and not parts.path else "")
        if "@" in rest or parts.netloc.count("@") > 1:
            raise CannotStart(_MALFORMED)
        given = dict(parse_qsl(parts.query))
        if ignored := [name for name in given if name.startswith(_FOREIGN_OPTIONS)]:
            log.warning("Ignoring these options of the database URL: %s", ", ".join(ignored))
        query = urlencode({name: value for name, value in given.items() if name not in (*ignored, *_OWN_OPTIONS)})
        return cls(
            dsn=f"postgresql://{parts.netloc}{parts.path}?{query}",
            address=parts.netloc.rpartition("@")[2] + parts.path,
            names_a_pooler=bool(_flag(given, "pgbouncer")),
            prepared_statements=_flag(given, "prepared_statements"),
            schema=_schema(given),
            search_path=_search_path(given),
        )


def _search_path(options: dict[str, str]) -> str | None:
    in_options = [re.sub(r"\\(.)", r"\1", path) for path in _PATH_IN_OPTIONS.findall(options.get("options", ""))]
    return options.get("search_path", in_options[-1] if in_options else None)


def _schema(options: dict[str, str]) -> str | None:
    """Prisma's `schema` is one name, as it is written. JDBC's `currentSchema` is a search path."""
    paths = {"currentSchema": options.get("currentSchema"), "search_path": _search_path(options)}
    named = {"schema": options.get("schema")} | {option: _first(option, path) for option, path in paths.items() if path}
    names = {option: name for option, name in named.items() if name not in (None, "$user")}
    for option, name in names.items():
        if not name or "\0" in name or name.startswith("pg_") or len(name.encode()) > _MAX_NAME_BYTES:
            rule = f"A name has 1 to {_MAX_NAME_BYTES} bytes, and does not start with pg_."
            raise CannotStart(f"The option {option} of the Postgres URL does not name a schema. {rule}")
    if len(set(names.values())) > 1:
        raise CannotStart(f"The options {' and '.join(names)} of the Postgres URL name different schemas. Keep one.")
    return next(iter(names.values()), None)


def _first(option: str, search_path: str) -> str:
    if not (match := _FIRST_ON_PATH.match(search_path)):
        raise CannotStart(f"The option {option} of the Postgres URL must be a list of schemas, with commas between.")
    # Postgres folds only ASCII letters.
    return match[2].encode().lower().decode() if match[2] else match[1].replace('""', '"')


def _flag(options: dict[str, str], name: str) -> bool | None:
    if name not in options:
        return None
    if (value := options[name].lower()) not in ("true", "false", "1", "0"):
        raise CannotStart(f"The option {name} of the Postgres URL must be true or false.")
    return value in ("true", "1")
