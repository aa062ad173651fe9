"""Moved to `tersely.catalog`."""

from tersely.catalog import HOSTS

__all__ = ["HOSTS"]
