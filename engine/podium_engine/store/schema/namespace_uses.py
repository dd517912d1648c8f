"""Until when each server may be changing each namespace. Only the default namespace's table has rows."""

from sqlalchemy import Table

from podium_engine.store.columns import Name, Number, key, metadata, required

namespace_uses = Table(
    "namespace_uses", metadata, key("namespace", Name), key("server", Name), *required(Number, "until")
)
