"""Numbers and users' text, as the tables and the page print them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "–"


def visible(text: str) -> str:
    """With escapes for control and direction characters, which would act on a terminal or reorder a page."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in text)


def dollars(amount: float) -> str:
    """To the cent, or for less than a cent to two more places."""
    places = 4 if 0.00005 <= abs(amount) < 0.01 else 2
    sign = "-" if round(amount, places) < 0 else ""
    return f"{sign}${abs(amount):,.{places}f}"


def rounded(number: float) -> str:
    """For an axis: 1500000 is 1.5M."""
    for size, suffix in ((10**9, "G"), (10**6, "M"), (1000, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"


def price_note(prices: Mapping[str, Any]) -> str:
    """Says where a report's dollars come from."""
    note = f"Dollars are list prices of {prices['date']}; on a subscription they stand for your allowance."
    if prices["unpriced"]:
        names = ", ".join(visible(name) or "an unnamed model" for name in prices["unpriced"])
        note += f" Priced as {prices['stand_in']}, for want of a price: {names}."
    return note
