"""Failures, known by their shape, with the lines that explain them, and grouped by cause."""

from tersely.output.diagnostics.finding import Diagnostic, explained_lines, find_diagnostics
from tersely.output.diagnostics.grouping import Cycle, SameCause, SameMessage, group_by_cause
from tersely.output.diagnostics.shapes import Shape, bundled_shapes

__all__ = [
    "Cycle",
    "Diagnostic",
    "SameCause",
    "SameMessage",
    "Shape",
    "bundled_shapes",
    "explained_lines",
    "find_diagnostics",
    "group_by_cause",
]
