"""Formats numbers and users' text for the terminal tables and the HTML page."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def counted(number: int, noun: str) -> str:
    """Return a number with its noun in singular or plural, as in "1 call" and "1,200 calls"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(part: float, whole: float) -> str:
    """Format `part` as a percentage of `whole`, such as "12.5%". Return a dash if `whole` is zero."""
    return f"{part / whole:.1%}" if whole else "–"


def visible(text: str) -> str:
    """Escape the control and text-direction characters in a text, which could act on a terminal or reorder a page."""
    if text.isprintable():
        return text
    return "".join(map(_visible_char, text))


def _visible_char(char: str) -> str:
    """Return the character, or its Python escape sequence if it is not printable. Tabs are kept."""
    if char.isprintable() or char == "\t":
        return char
    return char.encode("unicode_escape").decode()


def error_text(error: Exception) -> str:
    """Return an error's message. One from the operating system reads "FILE: cause", without its number."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def dollars(amount: float) -> str:
    """Format an amount as "$1,234.56" or "-$0.50". Less than a cent gets four decimal places, as in "$0.0042"."""
    is_fraction_of_a_cent = 0 < round(abs(amount), 4) < 0.01
    places = 4 if is_fraction_of_a_cent else 2
    sign = "-" if round(amount, places) < 0 else ""  # rounding first avoids "-$0.00"
    return f"{sign}${abs(amount):,.{places}f}"


def abbreviated(number: float) -> str:
    """Abbreviate a number for a chart's axis: 1500000 becomes "1.5M"."""
    for size, suffix in ((10**9, "G"), (10**6, "M"), (1000, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"


def price_note(prices: Mapping[str, Any]) -> str:
    """Return the sentences that explain which prices a report used, given the `prices` object of its JSON."""
    note = f"Dollars are list prices of {prices['date']}; on a subscription they stand for your allowance."
    if prices["unpriced"]:
        names = ", ".join(visible(name) or "an unnamed model" for name in prices["unpriced"])
        note += f" Priced as {prices['stand_in']}, for want of a price: {names}."
    return note
