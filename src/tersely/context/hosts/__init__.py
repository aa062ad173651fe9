"""Read what each host loads: with the module of its name in this folder, or else with the general reader."""

from __future__ import annotations

import pkgutil
from importlib import import_module

from tersely.catalog import all_hosts
from tersely.context.disk import Place
from tersely.context.hosts.general import GeneralReader
from tersely.context.hosts.reader import Reader
from tersely.context.records import Setup

HOSTS = {host.name: host for host in all_hosts()}
_MODULES = {module.name for module in pkgutil.iter_modules(__path__)}


def read_setup(host: str, place: Place) -> Setup:
    """What the host loads when it starts in this place. Nothing is run and nothing is changed."""
    reader = _reader_class(host)(HOSTS[host], place)
    reader.read_all()
    return reader.setup


def hosts_in_use(place: Place) -> list[str]:
    """The hosts that have left a trace in the user's home or in the project."""
    return [name for name, host in HOSTS.items() if GeneralReader(host, place).is_in_use()]


def _reader_class(host: str) -> type[Reader]:
    """The `READER` of the host's own module here, if it has one."""
    if host not in _MODULES:
        return GeneralReader
    own: type[Reader] = import_module(f"{__name__}.{host}").READER
    return own
