"""Types of command-line arguments."""

import argparse


def positive(text: str) -> int:
    """Parse an argument that must be a whole number above 0."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
