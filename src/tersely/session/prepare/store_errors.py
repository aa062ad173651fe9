"""Lets `prepare` carry on when the store fails, so that what was changed earlier is still sent as before."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tersely.support.errors import TerselyError


class StoreErrors:
    def __init__(self) -> None:
        self.last: Exception | None = None

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Keep an error from the store in `last`, instead of raising it."""
        try:
            yield
        except TerselyError as error:
            self.last = error
