"""Postgres URLs as people paste them."""

import logging
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode, urlsplit

from podium_engine.model.errors import CannotStart

log = logging.getLogger(__name__)

# Options of libpq and of other drivers that turn up in pasted URLs. asyncpg would send them as server settings.
_FOREIGN_OPTIONS = ("channel_binding", "connect_timeout", "gssencmode", "keepalives")
_OWN_OPTIONS = ("pgbouncer", "prepared_statements")
_MALFORMED = "The Postgres URL is malformed. Percent-encode any [ ] @ / ? # in the password."


@dataclass(frozen=True)
class PostgresUrl:
    dsn: str = field(repr=False)
    # Safe to show.
    address: str
    names_a_pooler: bool
    # Whether prepared statements outlive a transaction. If not given, they do unless there is a pooler.
    prepared_statements: bool | None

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
        )


def _flag(options: dict[str, str], name: str) -> bool | None:
    if name not in options:
        return None
    if (value := options[name].lower()) not in ("true", "false", "1", "0"):
        raise CannotStart(f"The option {name} of the Postgres URL must be true or false.")
    return value in ("true", "1")
