"""Run an example against the server at CONDUCTOR_SERVER_URL, and exit with 0 only if it completes."""

import argparse
import os
import sys

from .runner import example_names, follow, running, start

parser = argparse.ArgumentParser(prog="python -m workflows", description=__doc__)
parser.add_argument("example", choices=example_names())
example = parser.parse_args().example
api_url = os.environ.get("CONDUCTOR_SERVER_URL", "http://127.0.0.1:8080").rstrip("/").removesuffix("/api") + "/api"
with running(example, api_url):
    status = follow(start(example, api_url), api_url)
sys.exit(0 if status == "COMPLETED" else 1)
