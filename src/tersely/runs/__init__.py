"""Recorded agent runs: read them, replay them, and learn rules from them."""

from tersely.runs.files import Skipped, read_runs
from tersely.runs.records import ModelCall, Run, Step

__all__ = ["ModelCall", "Run", "Skipped", "Step", "read_runs"]
