"""Failures, known by their shape, with the lines that explain them, and grouped by cause."""

from tersely.output.diagnostics.cycles import Cycle
from tersely.output.diagnostics.finding import Diagnostic, explained_lines, find_diagnostics
from tersely.output.diagnostics.grouping import group_by_cause
from tersely.output.diagnostics.same_cause import SameCause
from tersely.output.diagnostics.same_message import SameMessage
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
