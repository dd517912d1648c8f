"""A real server for each broker. Every module here but `base` declares one as `SERVER`, and the suites find it."""

import pkgutil
from importlib import import_module

SERVERS = [
    import_module(f"{__name__}.{module.name}").SERVER
    for module in pkgutil.iter_modules(__path__)
    if module.name not in ("base", "__main__")
]
