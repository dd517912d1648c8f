"""`podium demo`: a server, a local SQS and the order example, all in this process and on loopback."""

import asyncio
import base64
import contextlib
import importlib
import importlib.util
import logging
import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import uvloop

import podium_api
from podium_api.routes import console
from podium_api.settings import Settings, load_settings
from podium_api.telemetry import logs
from podium_cli.commands.server.serve import server_for, stop_on_signals
from podium_engine.model.errors import CannotStart

EXAMPLE = "order_fulfilment"
_DEFAULT_PORT = 8080


def run(*, once: bool, port: int | None, db: str | None) -> int:
    if missing := [name for name in ("moto", "flask", "flask_cors", "conductor") if not importlib.util.find_spec(name)]:
        raise CannotStart(
            f"The demo needs {', '.join(missing)}. Install Podium with its extra, as in: pip install '.[demo]'"
        )
    logs.configure("text", "warning")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="podium-demo-") as folder, _local_sqs() as sqs_url:
        settings = load_settings(
            host="127.0.0.1",
            port=_default_port() if port is None else port,
            db=db or f"sqlite:///{folder}/podium.db",
            role="all",
            sqs_enabled=True,
            sqs_create_queues=True,
            # The examples that store a webhook need an encryption key. A throwaway key would not do for a database that
            # outlasts the demo.
            secret_keys=None if db else [base64.b64encode(os.urandom(32)).decode()],
        )
        return uvloop.run(_demo(settings, sqs_url, once=once))


async def _demo(settings: Settings, sqs_url: str, *, once: bool) -> int:
    stop, examples, server = stop_on_signals(), _example_runner(), server_for(settings)
    await server.start()
    api_url = f"{server.url}/api"
    print(f"Podium is at {server.url}, and a local SQS at {sqs_url}.\n", flush=True)
    workers = contextlib.ExitStack()
    try:
        await asyncio.to_thread(workers.enter_context, examples.running(EXAMPLE, api_url))
        workflow_id = await asyncio.to_thread(examples.start, EXAMPLE, api_url)
        status = await asyncio.to_thread(examples.follow, workflow_id, api_url)
        if not once:
            print(_what_next(server.url, workflow_id), flush=True)
            await stop.wait()
    finally:
        await asyncio.to_thread(workers.close)
        await server.stop()
    return 0 if status == "COMPLETED" else 1


def _what_next(url: str, workflow_id: str) -> str:
    order = '{"orderId": "A-1002", "items": [{"sku": "cup", "quantity": 2}], "amountCents": 900}'
    unbuilt = "" if console.is_built() else " (once the console is built, with `make console`)"
    return (
        f"\nThe run:       {url}/#/runs/{workflow_id}{unbuilt}"
        f"\nAs JSON:       {url}/api/workflow/{workflow_id}"
        f"\nThe API:       {url}/docs"
        f"\nAnother order: curl {url}/api/workflow/{EXAMPLE} -d '{order}'"
        "\nStill serving. Press Ctrl-C to stop."
    )


def _default_port() -> int:
    try:
        socket.create_server(("127.0.0.1", _DEFAULT_PORT)).close()
    except OSError:
        return 0
    return _DEFAULT_PORT


@contextlib.contextmanager
def _local_sqs() -> Iterator[str]:
    """Start moto, and point boto3 at it and away from any real account that this shell is set up for."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="demo",
        AWS_SECRET_ACCESS_KEY="demo",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        no_proxy="127.0.0.1",
    )
    from moto.server import ThreadedMotoServer

    moto = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    moto.start()
    os.environ["AWS_ENDPOINT_URL"] = url = f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
    try:
        yield url
    finally:
        moto.stop()


def _example_runner() -> ModuleType:
    """Import the examples' runner, which is inside `podium_api` in a wheel and at the root of a checkout."""
    package = Path(podium_api.__file__).parent
    folder = package / "workflows" if (package / "workflows").is_dir() else package.parents[1] / "workflows"
    spec = importlib.util.spec_from_file_location("podium_examples", folder / "__init__.py")
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{spec.name}.runner")
