"""What each host loads into every call, and how to make that less."""

from tersely.context.disk import Place
from tersely.context.hosts import HOSTS, hosts_in_use, read_setup
from tersely.context.records import Finding, Item, Setup

__all__ = ["HOSTS", "Finding", "Item", "Place", "Setup", "hosts_in_use", "read_setup"]
