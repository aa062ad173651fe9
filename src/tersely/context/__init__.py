"""What each host loads into every call, and how to make that less."""

from tersely.context.disk import Workspace
from tersely.context.hosts import HOSTS, hosts_in_use, read_setup
from tersely.context.records import Finding, Setup, SetupItem

__all__ = ["HOSTS", "Finding", "Setup", "SetupItem", "Workspace", "hosts_in_use", "read_setup"]
