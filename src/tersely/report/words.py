"""Numbers and users' text, as the tables and the page print them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 call" and "1,200 calls"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "–"


def visible(text: str) -> str:
    """Spell out a text's control and direction characters, which would act on a terminal or reorder a page."""
    if text.isprintable():
        return text
    return "".join(map(_visible_char, text))


def _visible_char(char: str) -> str:
    """The character, or its Python escape if it can't be printed. A tab stays."""
    if char.isprintable() or char == "\t":
        return char
    return char.encode("unicode_escape").decode()


def dollars(amount: float) -> str:
    """An amount to the cent, or for less than a cent to two more places."""
    shows_below_a_cent = 0.00005 <= abs(amount) < 0.01
    places = 4 if shows_below_a_cent else 2
    sign = "-" if round(amount, places) < 0 else ""
    return f"{sign}${abs(amount):,.{places}f}"


def rounded(number: float) -> str:
    """A number in short, for an axis: 1500000 is 1.5M."""
    for size, suffix in ((10**9, "G"), (10**6, "M"), (1000, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"


def price_note(prices: Mapping[str, Any]) -> str:
    """The sentences that say where a report's dollars come from."""
    note = f"Dollars are list prices of {prices['date']}; on a subscription they stand for your allowance."
    if prices["unpriced"]:
        names = ", ".join(visible(name) or "an unnamed model" for name in prices["unpriced"])
        note += f" Priced as {prices['stand_in']}, for want of a price: {names}."
    return note
