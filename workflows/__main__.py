"""Run an example against the server at CONDUCTOR_SERVER_URL, and exit with 0 only if it completes."""

import argparse
import contextlib
import os
import re
import sys
import threading

from .runner import example_names, follow, running, start

parser = argparse.ArgumentParser(prog="python -m workflows", description=__doc__)
parser.add_argument("example", choices=example_names())
parser.add_argument("--workers-only", action="store_true", help="start no run, and keep the workers running")
parser.add_argument(
    "--namespace", default=os.environ.get("PODIUM_NAMESPACE") or None, help="by default PODIUM_NAMESPACE"
)
arguments = parser.parse_args()
example = arguments.example
server_url = os.environ.get("CONDUCTOR_SERVER_URL", "http://127.0.0.1:8080").rstrip("/").removesuffix("/api")
if (namespace := arguments.namespace) is not None:
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", namespace):
        parser.error(f"{namespace!r} is not a namespace's name")
    if not (named := re.search(r"/ns/([^/]+)$", server_url)):
        server_url += f"/ns/{namespace}"
    elif named[1] != namespace:
        parser.error(f"the namespace is {namespace}, but CONDUCTOR_SERVER_URL names {named[1]}")
api_url = f"{server_url}/api"
with running(example, api_url):
    if arguments.workers_only:
        with contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()
        sys.exit(0)
    status = follow(start(example, api_url), api_url)
sys.exit(0 if status == "COMPLETED" else 1)
