"""Recurring lines as their fixed part once and the values that vary. No word or value is lost."""

from tersely.output.tables.choice import Table, tabulate

__all__ = ["Table", "tabulate"]
