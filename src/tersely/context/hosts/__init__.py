"""Read what each host loads: with the module of its name in this folder, or else with the general reader."""

from __future__ import annotations

import pkgutil
from importlib import import_module

from tersely.catalog import all_hosts
from tersely.context.disk import Workspace
from tersely.context.hosts.general import GeneralReader
from tersely.context.hosts.reader import Reader
from tersely.context.records import Setup

HOSTS = {host.name: host for host in all_hosts()}
_MODULES = {module.name for module in pkgutil.iter_modules(__path__)}


def read_setup(host: str, workspace: Workspace) -> Setup:
    """Return what the host would load if it started here. Nothing is run and nothing is changed."""
    reader = _reader_class(host)(HOSTS[host], workspace)
    reader.read_all()
    return reader.setup


def hosts_in_use(workspace: Workspace) -> list[str]:
    """Return the hosts that have a folder or file of their own in the user's home or in the project."""
    return [name for name, host in HOSTS.items() if GeneralReader(host, workspace).is_in_use()]


def _reader_class(host: str) -> type[Reader]:
    """Return the `READER` of the module in this folder that is named after the host, or else GeneralReader."""
    if host not in _MODULES:
        return GeneralReader
    reader_class: type[Reader] = import_module(f"{__name__}.{host}").READER
    return reader_class
