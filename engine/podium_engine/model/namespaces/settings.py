"""What an administrator sets on a namespace. It is stored as JSON in the registry, in the form that the API takes."""

import msgspec


class NamespaceSettings(msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True):
    """The bodies of the routes that create, change and show a namespace have these fields."""

    description: str = ""
