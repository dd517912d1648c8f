"""`podium namespaces`."""

from typing import Annotated, Any

import typer

from podium_cli.commands.server import copying
from podium_cli.options import AsJson, Url
from podium_cli.output import print_facts, print_json, print_table, say

app = typer.Typer(help="Manage the namespaces of teams.\n\nExample: podium namespaces list", no_args_is_help=True)
app.add_typer(copying.app)

_PATH = "/podium/namespaces"
_ONE = f"{_PATH}/{{}}"

Name = Annotated[str, typer.Argument(metavar="NAME", help="The namespace's name.")]
Settings = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FIELD=VALUE",
        help="A setting, as the API names it, such as quotas.openRuns=1000 or brokers.read=sqs:a-*,kafka:a.*. "
        "With no value, it is unset.",
    ),
]


@app.command()
def create(name: Name, settings: Settings = None, as_json: AsJson = False, url: Url = None) -> None:
    """Create a namespace.

    Example: podium namespaces create billing description=Invoices
    """
    from podium_cli.client import connected

    body = _changed({}, settings or []) | {"name": name}
    with connected(url) as client:
        created = client.json_of(client.send("POST", _PATH, body=body))
    if as_json:
        print_json(created)
    else:
        say(f"Created the namespace {name}. Its API is at {client.url.partition('/ns/')[0]}/ns/{name}/api")


@app.command("list")
def list_namespaces(as_json: AsJson = False, url: Url = None) -> None:
    """List the namespaces that you may use.

    Example: podium namespaces list
    """
    from podium_cli.client import connected

    with connected(url) as client:
        found = client.get(_PATH)
    if as_json:
        print_json(found)
    else:
        on_citus = ["node"] if any("node" in each for each in found) else []
        rows = [
            (each["name"], _state(each), _created(each), *(each.get(field, "") for field in [*on_citus, "description"]))
            for each in found
        ]
        print_table(["NAME", "STATE", "CREATED", *map(str.upper, on_citus), "DESCRIPTION"], rows)


@app.command()
def show(name: Name, as_json: AsJson = False, url: Url = None) -> None:
    """Show a namespace's settings, and where it is stored.

    Example: podium namespaces show billing
    """
    from podium_cli.client import connected

    with connected(url) as client:
        _print(client.get(_ONE, name), as_json)


@app.command("set")
def set_settings(name: Name, settings: Settings = None, as_json: AsJson = False, url: Url = None) -> None:
    """Change some of a namespace's settings.

    Example: podium namespaces set billing 'brokers.write=sqs:billing-*'
    """
    from podium_cli.client import connected

    if not settings:
        raise typer.BadParameter("Give at least one FIELD=VALUE.")
    with connected(url) as client:
        read = client.send("GET", _ONE, name)
        body, headers = _changed(client.json_of(read), settings), {"If-Match": read.headers["ETag"]}
        _print(client.json_of(client.send("PUT", _ONE, name, body=body, headers=headers)), as_json)


@app.command()
def remove(
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Remove it even if it has open runs.")] = False,
    url: Url = None,
) -> None:
    """Delete a namespace and all its data, permanently.

    Example: podium namespaces remove billing
    """
    from podium_cli.client import connected

    with connected(url) as client:
        status = client.send("DELETE", _ONE, name, params={"force": force}).status_code
    say(f"Removed the namespace {name}.{' Its blobs are still being deleted.' if status == 202 else ''}")


@app.command()
def move(
    name: Name,
    to: Annotated[str, typer.Option(metavar="HOST:PORT", help="The worker node, as Citus knows it.")],
    url: Url = None,
) -> None:
    """Move a namespace to another node of a Citus cluster, while it runs.

    Example: podium namespaces move billing --to worker-2:5432
    """
    from podium_cli.client import connected

    with connected(url) as client:
        client.wait_without_limit()
        client.send("POST", f"{_ONE}/move", name, body={"node": to})
    say(f"The namespace {name} is on {to}.")


def _changed(namespace: dict[str, Any], settings: list[str]) -> dict[str, Any]:
    """The server converts text to the type of its field, so only a list needs to be told apart here."""
    from podium_engine.model.namespaces.settings import LIST_FIELDS

    for setting in settings:
        path, has_value, value = setting.partition("=")
        *outer, field = path.split(".")
        holder: Any = namespace
        for part in outer:
            holder = holder.setdefault(part, {}) if isinstance(holder, dict) else None
        if not (has_value and field and isinstance(holder, dict)):
            raise typer.BadParameter(f"{setting!r} is not FIELD=VALUE, as in quotas.openRuns=1000.")
        if value:
            holder[field] = [each.strip() for each in value.split(",")] if path in LIST_FIELDS else value
        elif holder.pop(field, None) is None:
            # The server refuses a name that it does not know.
            holder[field] = None
    return namespace


def _print(namespace: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(namespace)
        return
    shown = namespace | {"state": _state(namespace), "createTime": _created(namespace)}
    print_facts(dict(_facts("", shown)))


def _facts(path: str, value: Any) -> list[tuple[str, str]]:
    if isinstance(value, dict):
        return [fact for name, each in value.items() for fact in _facts(f"{path}.{name}".lstrip("."), each)]
    return [(path, ", ".join(value) if isinstance(value, list) else str(value))]


def _state(namespace: dict[str, Any]) -> str:
    return "cannot be opened" if namespace.get("problem") else str(namespace["state"])


def _created(namespace: dict[str, Any]) -> str:
    from podium_engine.model.payload import iso_time

    return iso_time(namespace["createTime"]) if namespace.get("createTime") else "-"
