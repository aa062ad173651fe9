"""What a run costs, and whether the agent could still have read what it went on to use."""

from __future__ import annotations

from collections import Counter

from tersely.session.ageing.names import names

OUTPUT_PRICE = 5.0  # of a token that the model writes, where a plain input token costs 1


class Bill:
    """Tokens over all of a run's model calls, and their price with a prompt cache.

    Each call reads the whole context. The cache holds what the call before it read, up to the first changed message.
    """

    def __init__(self, cache_prices: tuple[float, float]) -> None:
        self.tokens = 0
        self.price = 0.0
        self._read_price, self._write_price = cache_prices
        self._sizes: list[int] = []
        self._size = self._cached = 0

    def add(self, size: int) -> None:
        self._sizes.append(size)
        self._size += size

    def call(self, written: int) -> None:
        fresh = self._size - self._cached
        self.tokens += self._size + written
        self.price += self._read_price * self._cached + self._write_price * fresh + OUTPUT_PRICE * written
        self._cached = self._size
        self.add(written)

    def change(self, index: int, size: int) -> None:
        self._cached = min(self._cached, sum(self._sizes[:index]))
        self._size += size - self._sizes[index]
        self._sizes[index] = size

    def compact(self) -> None:
        """Only the first message, the prefix, is left."""
        del self._sizes[1:]
        self._size = self._sizes[0]
        self._cached = min(self._cached, self._size)


class Evidence:
    """Follows the names that an agent could only have read in a tool's output."""

    def __init__(self) -> None:
        self._own: set[str] = set()
        self._source: dict[str, int] = {}
        self._visible: Counter[str] = Counter()

    def told(self, text: str) -> None:
        self._own |= names(text)

    def printed(self, step: int, original: str, shown: str) -> None:
        found = names(original)
        self._source.update(dict.fromkeys(found, step))
        self._visible.update(found if shown == original else names(shown))

    def rewritten(self, old: str, new: str) -> None:
        self._visible.subtract(names(old))
        self._visible.update(names(new))

    def typed(self, text: str) -> tuple[int, dict[str, int]]:
        """How many names in `text` came from an output, and the step that held each one that is no longer shown."""
        new = names(text) - self._own
        self._own |= new
        used = sorted(new & self._source.keys())
        return len(used), {name: self._source[name] for name in used if self._visible[name] <= 0}

    def compact(self) -> None:
        self._source.clear()
        self._visible.clear()
