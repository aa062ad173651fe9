"""Moved to `tersely.catalog`."""

from tersely.catalog import host_named

__all__ = ["host_named"]
