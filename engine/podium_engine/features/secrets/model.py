"""What may be shown about secrets and environment values."""

from podium_engine.model.wire.view import View


class ValueView(View):
    name: str
    # Whether it is in the database. A stored value overrides the variable.
    stored: bool
    # The process variable that supplies a value of this name on the server that answered.
    variable: str | None = None
    # Never set for a secret.
    value: str | None = None
    # `value` holds only the start of the value.
    truncated: bool = False
    # None of this server's keys can decrypt the secret.
    unreadable: bool = False


class ValueList(View):
    # False for secrets on a server that has no encryption key.
    can_store: bool
    results: list[ValueView]
