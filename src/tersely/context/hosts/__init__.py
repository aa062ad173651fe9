"""One reader for each host, which follows that host's own rules."""

from __future__ import annotations

from tersely.context.disk import Place
from tersely.context.hosts.claude import Claude
from tersely.context.hosts.codex import Codex
from tersely.context.hosts.gemini import Gemini
from tersely.context.hosts.opencode import OpenCode
from tersely.context.hosts.pi import Pi
from tersely.context.hosts.reader import Reader
from tersely.context.records import Setup

HOSTS: dict[str, type[Reader]] = {reader.name: reader for reader in (Claude, Codex, Gemini, OpenCode, Pi)}


def read_setup(host: str, place: Place) -> Setup:
    """What the host loads when it starts in this place. Nothing is run and nothing is changed."""
    reader = HOSTS[host](place)
    reader.read_all()
    return reader.setup


def hosts_in_use(place: Place) -> list[str]:
    """The hosts that have left a trace in the user's home or in the project."""
    return [name for name, reader in HOSTS.items() if reader(place).is_in_use()]
