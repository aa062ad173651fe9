"""Compress what a host always loads, as one change."""

from tersely.context.zipping.pipeline import ZippedSet, zip_setup

__all__ = ["ZippedSet", "zip_setup"]
