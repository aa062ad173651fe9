"""Numbers and users' text, as the tables and the page print them."""

from __future__ import annotations


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "–"


def visible(text: str) -> str:
    """With escapes for control and direction characters, which would act on a terminal or reorder a page."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in text)


def rounded(number: int) -> str:
    """For an axis: 1500000 is 1.5M."""
    size, suffix = next((pair for pair in ((10**9, "G"), (10**6, "M"), (1000, "k")) if abs(number) >= pair[0]), (1, ""))
    return f"{number / size:g}{suffix}"
