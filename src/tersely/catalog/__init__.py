"""The agent hosts that tersely knows. Each is one `host_NAME.py` in this folder, and nothing else lists them."""

import pkgutil
from importlib import import_module

from tersely.catalog.host import Host

_PREFIX = "host_"
_MODULES = [module.name for module in pkgutil.iter_modules(__path__)]
HOSTS = tuple(name.removeprefix(_PREFIX) for name in _MODULES if name.startswith(_PREFIX))


def host_named(name: str) -> Host:
    """Load one host, by the name that is typed after `tersely init`."""
    host: Host = import_module(f"{__name__}.{_PREFIX}{name}").HOST
    return host


def all_hosts() -> list[Host]:
    """Load every host, in the order of their names."""
    return [host_named(name) for name in HOSTS]
