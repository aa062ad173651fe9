"""One agent's task, and what it remembers."""

from tersely.session.session import Session

__all__ = ["Session"]
