"""Install the named brokers' servers, or all of them."""

import sys

from tests.integration.brokers.servers import SERVERS

for server in SERVERS:
    if server.name in (sys.argv[1:] or [server.name]) and not server.is_installed():
        print(f"Installing {server.name}.", flush=True)
        server.install()
