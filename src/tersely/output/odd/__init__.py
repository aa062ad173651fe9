"""The odd one out among recurring lines. It is found by comparison, so no list of trouble words is needed."""

from tersely.output.odd.finding import odd_lines, odd_lines_in_families
from tersely.output.odd.shares import Oddity

__all__ = ["Oddity", "odd_lines", "odd_lines_in_families"]
